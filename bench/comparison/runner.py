"""Takes the samples. The libraries take turns cell by cell, so that all of them meet the same machine."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .cells import Cell, Kind
from .jobs import SECONDS_TO_END, CutOff, Failed, Job, Resident, Shape, last_row
from .libraries import Library
from .progress import Progress
from .samples import CUT_OFF, FAILED, LEFT_OUT, MEASURED, Sample
from .sizes import M

# Makes each library map and touch its buffers for both directions before anything is timed.
WARM_UP = "bibandwidth --sizes 8,256,4K,64K,1M -W 8 --time 3000 --csv"
MEMORY_TRAFFIC = ["memory", "--sizes", "8,1K,64K", "--csv"]
PROBES = ("Line before (us)", "Line after (us)", "Ring hop (us)")
# From this size on one iteration outlasts a cell's time, so a second pass would be dear and add little.
ONE_PASS_SIZE = 16 * M


@dataclass
class Runner:
    libraries: list[Library]
    programs: dict[str, Path]
    cpus: tuple[int, ...]
    runs: int
    passes: int
    microseconds: int
    limit: float
    samples: list[Sample] = field(default_factory=list)
    closed: set[tuple[str, Cell]] = field(default_factory=set)  # not to be tried again
    progress: Progress = field(default_factory=Progress)

    def measure(self, cells: list[Cell]) -> None:
        by_shape: dict[Shape, list[Cell]] = {}
        alone = [cell for cell in cells if cell.series.kind in (Kind.LAUNCH, Kind.MEMORY)]
        for cell in cells:
            if cell not in alone:
                by_shape.setdefault(self.shape(cell), []).append(cell)
        schedule = {shape: self.repeat(group) for shape, group in by_shape.items()}
        self.progress.expect(self.runs * sum(map(len, schedule.values())) + len(alone))
        for _ in range(self.runs):
            for shape, group in schedule.items():
                self.run_residents(shape, group)
        for cell in alone:
            self.run_alone(cell)
        self.progress.finish()

    def shape(self, cell: Cell) -> Shape:
        kind = cell.series.kind
        if kind is Kind.CROWDED:
            return Shape(cell.series.ranks)
        cpus = self.cpus if kind is Kind.PINNED else self.cpus[:2]
        return Shape(len(cpus), cpus, threads=kind is Kind.THREADED)

    def repeat(self, cells: list[Cell]) -> list[Cell]:
        quick = [cell for cell in cells if cell.size < ONE_PASS_SIZE and cell.series.time_factor == 1]
        return cells + quick * (self.passes - 1)

    def in_turn(self, cell: Cell, turn: int) -> list[Library]:
        """The libraries still to be measured in a cell. Each goes first equally often."""
        first = turn % len(self.libraries)
        return [
            library
            for library in self.libraries[first:] + self.libraries[:first]
            if (library.name, cell) not in self.closed and (cell.series.peers or not library.peer)
        ]

    def record(self, library: Library, cell: Cell, outcome: str, *figures: float) -> None:
        where = (cell.row, cell.series.name, cell.size, cell.figure.unit)
        self.samples.append(Sample(*where, library.name, library.peer, outcome, *figures))
        if outcome != MEASURED:
            self.closed.add((library.name, cell))

    def record_row(self, library: Library, cell: Cell, row: dict[str, str]) -> None:
        probes = (float(row[title]) for title in PROBES if title in row)
        self.record(library, cell, MEASURED, float(row[cell.figure.column]) * cell.figure.scale, *probes)

    def record_mishap(self, library: Library, cell: Cell, mishap: CutOff | Failed) -> None:
        if isinstance(mishap, CutOff):
            self.record(library, cell, CUT_OFF)
            self.progress.say(f"{library.name} was cut off after {self.limit:g} s in {cell}")
        else:
            self.record(library, cell, FAILED)
            self.progress.say(f"{library.name} failed in {cell}:\n{mishap}")

    @contextlib.contextmanager
    def residents(self) -> Iterator[dict[str, Resident]]:
        jobs: dict[str, Resident] = {}
        try:
            yield jobs
            for job in jobs.values():
                job.dismiss()
            for job in jobs.values():
                job.ends_within(SECONDS_TO_END)
        finally:
            for job in jobs.values():
                job.stop()

    def run_residents(self, shape: Shape, cells: list[Cell]) -> None:
        """One launch of each library, which serves all the cells."""
        with self.residents() as jobs:
            for cell in cells:
                self.progress.step(str(cell))
                for library in self.in_turn(cell, self.progress.done):
                    started = False
                    try:
                        if library.name not in jobs:
                            job = jobs[library.name] = Resident(library, shape, self.programs[library.name])
                            job.wait_until_ready(self.limit)
                            if shape.ranks == 2:
                                job.ask(WARM_UP, self.limit)
                        started = True
                        row = jobs[library.name].ask(cell.command(self.microseconds), self.limit)
                        self.record_row(library, cell, row)
                    except (CutOff, Failed) as mishap:
                        jobs.pop(library.name).stop()
                        self.record_mishap(library, cell, mishap)
                        # Starting again would only run into the same thing.
                        if not started or not shape.pinned_to:
                            self.leave_out(library, cells)

    def leave_out(self, library: Library, cells: list[Cell]) -> None:
        for cell in cells:
            if (library.name, cell) not in self.closed:
                self.record(library, cell, LEFT_OUT)

    def run_alone(self, cell: Cell) -> None:
        """Whole jobs, with no other alive: it would share their pages. Slow ones are repeated less."""
        self.progress.step(str(cell))
        launch = cell.series.kind is Kind.LAUNCH
        spent: dict[str, float] = defaultdict(float)
        for turn in range(self.runs if launch else 1):
            for library in self.in_turn(cell, turn):
                if spent[library.name] > self.limit / 4:
                    continue
                command = [str(self.programs[library.name]), *(["launch"] if launch else MEMORY_TRAFFIC)]
                job = Job(library, Shape(cell.size), command)
                try:
                    output, seconds = job.complete(self.limit)
                    spent[library.name] += seconds
                    if launch:
                        self.record(library, cell, MEASURED, 1000 * seconds)
                    else:
                        self.record_row(library, cell, last_row(output))
                except (CutOff, Failed) as mishap:
                    self.record_mishap(library, cell, mishap)
                finally:
                    job.stop()
