"""Compiles mpibench for a library, once for each state of the sources, header and flags."""

import hashlib
import os
import shlex
import subprocess
from pathlib import Path

from . import Problem
from .libraries import Library

SOURCES = Path(__file__).resolve().parent.parent / "mpibench"


def build(library: Library, cache: Path) -> Path:
    flags = ["-O2", "-std=c11", "-D_GNU_SOURCE", "-pthread", *shlex.split(os.environ.get("CFLAGS", ""))]
    digest = hashlib.sha256(repr([library.compiler, flags, library.link_flags]).encode())
    for path in [library.header, *sorted(SOURCES.glob("*.[ch]"))]:
        digest.update(path.read_bytes())
    program = cache / f"mpibench-{digest.hexdigest()[:16]}"
    if program.exists():
        return program

    cache.mkdir(parents=True, exist_ok=True)
    unfinished = program.with_suffix(f".{os.getpid()}")
    sources = map(str, sorted(SOURCES.glob("*.c")))
    command = [*library.compiler, *flags, *sources, *library.link_flags, "-o", str(unfinished)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        raise Problem(f"cannot compile the benchmarks for {library.name}:\n{result.stderr}")
    return unfinished.rename(program)
