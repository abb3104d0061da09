"""Fails the Nth allocation or system call of a rank, for each N: the job succeeds, or says what failed."""

import itertools
import re
from collections import Counter

import pytest
from harness import ROOT, run, succeed, tool

PROGRAM = "tests/faults/journey.c"
# These cannot fail, or libc takes it that they cannot.
INFALLIBLE = {
    "getpid",
    "getppid",
    "gettid",
    "getuid",
    "geteuid",
    "getpgid",
    "sched_yield",
    "uname",
    "close",
    "munmap",
    "futex",
}


def run_with(mpi, wrapper, victim, channel):
    program = mpi.compile(PROGRAM)
    ranks = [["-n", 1, *(wrapper if rank == victim else []), program] for rank in (0, 1)]
    env = {"MINIMPI_CHANNELS": channel, "MINIMPI_WAIT": "sleep", "MINIMPI_TIMEOUT": 20}
    return run(mpi.mpiexec, *ranks[0], ":", *ranks[1], env=env, timeout=60)


def assert_success_or_clear_error(result, fault):
    clear = result.returncode == 1 and re.search(
        r"^minimpi: .*\n(  .*\n)*\w.*\.$", result.stderr, re.MULTILINE
    )
    unclear = re.search(r"deadlock|corrupt|signal|journey\.c", result.stderr)
    assert result.returncode == 0 or (clear and not unclear), f"{fault}: {result.returncode}\n{result.stderr}"


@pytest.mark.parametrize(
    ("channel", "victim", "lasting"),
    [("shm", 0, False), ("shm", 1, True), ("tcp", 0, True), ("tcp", 1, False)],
)
def test_allocations(mpi, tmp_path, channel, victim, lasting):
    shim, mark = tmp_path / "shim.so", tmp_path / "failed"
    succeed("cc", "-shared", "-fPIC", ROOT / "tests/faults/fail_allocation.c", "-o", shim)
    for number in itertools.count(1):
        wrapper = [
            "env",
            f"LD_PRELOAD={shim}",
            f"FAIL_AT={number}",
            f"FAIL_MARK={mark}",
            *["FAIL_LASTING=1"] * lasting,
        ]
        result = run_with(mpi, wrapper, victim, channel)
        assert_success_or_clear_error(result, f"allocation {number}")
        if not mark.exists():
            break
        mark.unlink()
    assert number > 50 and result.returncode == 0


@pytest.mark.parametrize("victim", [0, 1])
@pytest.mark.parametrize("channel", ["shm", "tcp"])
def test_system_calls(mpi, tmp_path, channel, victim):
    log = tmp_path / "calls"
    strace = [tool("strace"), "-o", log]
    assert run_with(mpi, strace, victim, channel).returncode == 0
    calls = re.findall(r"^(\w+)\(", log.read_text(), re.MULTILINE)
    first = calls.index("getpgid")
    before, after = Counter(calls[:first]), Counter(calls[: calls.index("getpgid", first + 1)])
    # strace counts each kind of call apart.
    faults = [
        (call, number)
        for call in after.keys() - INFALLIBLE
        for number in range(before[call] + 1, after[call] + 1)
    ]
    assert len(faults) > 50
    for call, number in sorted(faults):
        wrapper = [*strace, f"--trace={call}", f"--inject={call}:error=ENOMEM:when={number}"]
        assert_success_or_clear_error(run_with(mpi, wrapper, victim, channel), f"{call} {number}")
