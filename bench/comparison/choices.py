"""Turns the arguments into the cells to measure and the libraries to compare."""

import fnmatch
import sys
from argparse import Namespace
from pathlib import Path

from . import Problem
from .arguments import ROOT, words_of
from .cells import ROWS, Cell, Series
from .libraries import Library, is_installed, minimpi, peer, runnable_peers


def is_wanted(name: str, patterns: list[str] | None) -> bool:
    return not patterns or any(fnmatch.fnmatchcase(name, pattern.lower()) for pattern in patterns)


def sizes_of(series: Series, wanted: range | list[int] | None) -> list[int]:
    if isinstance(wanted, list):
        # A size outside the series' span belongs to another row.
        return [size for size in wanted if series.sizes[0] <= size <= series.sizes[-1]]
    return [size for size in series.sizes if wanted is None or size in wanted]


def choose_cells(arguments: Namespace) -> list[Cell]:
    cells = [
        Cell(row, series, size)
        for row in arguments.rows
        for series in ROWS[row].series
        if is_wanted(series.name, arguments.cells)
        for size in sizes_of(series, arguments.sizes)
    ]
    if not cells:
        raise Problem("no cell fits --rows, --cells and --sizes together. --list shows each row's cells.")
    return cells


def choose_builds(arguments: Namespace) -> list[Library]:
    given = arguments.minimpi or [str(ROOT / "build/stage")]
    if given == ["none"]:
        return []
    builds = []
    for number, text in enumerate(given, 1):
        label, prefix = text.split("=", 1) if "=" in text and not Path(text).exists() else ("", text)
        name = f"minimpi:{label or number}" if label or len(given) > 1 else "minimpi"
        builds.append(minimpi(name, Path(prefix).expanduser().resolve(), arguments.tcp))
    return builds


def parse_sweep(words: list[str]) -> tuple[str, list[str]]:
    """Takes `NAME A B`, whose values may hold commas, or `NAME=A,B`."""
    name, _, joined = words[0].partition("=")
    name, values = name.upper(), words_of(joined) + words[1:]
    if not name.startswith("MINIMPI_") or len(values) < 2:
        raise Problem("--sweep takes a setting and two or more values: --sweep MINIMPI_EAGER_LIMIT 4K 16K")
    return name, values


def choose_peers(arguments: Namespace, by_default: bool) -> list[Library]:
    folder = arguments.peers_dir.resolve()
    possible = runnable_peers(arguments.tcp)
    remedy = f"bench/compare --install-peers puts the peers in {folder}; --peers-dir names another place."
    if arguments.peers is None:
        peers = [peer(name, folder, arguments.tcp) for name in possible if by_default]
        if missing := [library.name for library in peers if not is_installed(library)]:
            print(f"Not installed, so not compared: {', '.join(missing)}. {remedy}", file=sys.stderr)
        return list(filter(is_installed, peers))
    peers = [peer(name, folder, arguments.tcp) for name in arguments.peers]
    for library in peers:
        if library.name not in possible:
            raise Problem(
                f"{library.name} cannot run with this CPU or --tcp. Choose from {', '.join(possible)}."
            )
        if not is_installed(library):
            raise Problem(f"{library.name} is not installed. {remedy}")
    return peers


def choose_libraries(arguments: Namespace) -> list[Library]:
    libraries = choose_builds(arguments)
    if arguments.sweep:
        name, values = parse_sweep(arguments.sweep)
        libraries = [library.with_setting(name, value) for library in libraries for value in values]
    libraries += choose_peers(arguments, by_default=len(libraries) < 2)
    if not libraries:
        raise Problem("there is no library to measure.")
    if len({library.name for library in libraries}) < len(libraries):
        raise Problem("two labels or two swept values are the same.")
    return libraries
