"""One picture for each row and placement, with a panel for each series. Needs matplotlib."""

import math
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from .cells import ROWS
from .results import HIGHER_IS_BETTER, Line, Results
from .sizes import size_text

PANELS_ACROSS = 3
MOST_TICKS = 8
SIZE_MEANINGS = {"launch": "ranks", "memory": "ranks", "matching": "queue depth"}


def draw_panel(axes: Axes, results: Results, lines: list[Line]) -> None:
    """Medians, with bars from quartile to quartile."""
    lines = sorted(lines, key=lambda line: line.size)
    for index, library in enumerate(results.libraries):
        points = [(line.size, line.estimates[library]) for line in lines if library in line.estimates]
        if not points:
            continue
        below = [estimate.median - estimate.low for _, estimate in points]
        above = [estimate.high - estimate.median for _, estimate in points]
        axes.errorbar(
            [math.log2(size or 0.5) for size, _ in points],
            [estimate.median for _, estimate in points],
            yerr=[[max(0, length) for length in side] for side in (below, above)],
            label=library,
            color=f"C{index}",
            marker="osD^v"[index % 5],
            markersize=4,
            linewidth=2.2 if library in results.subjects else 1,
            capsize=2,
        )
    ticks = [line.size for line in lines][:: math.ceil(len(lines) / MOST_TICKS)]
    axes.set_xticks([math.log2(size or 0.5) for size in ticks], map(size_text, ticks), rotation=30)
    axes.set_xlabel(SIZE_MEANINGS.get(lines[0].series.split()[0], "bytes"))
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    steps = (1,) if high > 100 * low else (1, 2, 5) if high > 5 * low else range(1, 10)
    axes.yaxis.set_major_locator(LogLocator(subs=steps))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set_ylabel(f"{lines[0].unit} ({'more' if lines[0].unit in HIGHER_IS_BETTER else 'less'} is better)")
    axes.set_title(lines[0].series, fontsize=10)
    axes.grid(alpha=0.3)


def draw(results: Results, title: str, lines: list[Line], path: Path) -> None:
    panels: dict[str, list[Line]] = {}
    for line in lines:
        panels.setdefault(line.series, []).append(line)
    across, down = min(PANELS_ACROSS, len(panels)), math.ceil(len(panels) / PANELS_ACROSS)
    figure = Figure(figsize=(4.5 * across, 3.3 * down + 0.3), layout="constrained")
    figure.suptitle(title)
    for index, panel in enumerate(panels.values()):
        draw_panel(figure.add_subplot(down, across, index + 1), results, panel)
    figure.axes[0].legend(fontsize=8)
    figure.savefig(path)


def write_plots(results: Results, folder: Path) -> None:
    matplotlib.rcParams.update({"text.parse_math": False, "svg.fonttype": "none"})
    for row, lines in results.rows.items():
        for placement in ("near", "far", ""):
            path = folder / (f"{row}-{placement}.svg" if placement else f"{row}.svg")
            path.unlink(missing_ok=True)
            if drawn := [line for line in lines if line.placement == placement and line.estimates]:
                draw(results, ROWS[row].title + (f", {placement} CPUs" if placement else ""), drawn, path)
