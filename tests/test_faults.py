"""Fails the Nth allocation or system call of a rank, for each N: the job succeeds, or says what failed."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, run, succeed, tool

PROGRAM = "tests/faults/journey.c"
AT_ONCE = 16
# These cannot fail, or libc takes it that they cannot.
INFALLIBLE = {
    "brk",  # it returns the old break, not an error; test_allocations covers that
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


def in_parallel(function, arguments):
    """A failed job spends most of its time in mpiexec's moment of grace."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(function, arguments))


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
    shim = tmp_path / "shim.so"
    succeed("cc", "-shared", "-fPIC", ROOT / "tests/faults/fail_allocation.c", "-o", shim)

    def fail(number):
        """Whether the job made that many allocations."""
        mark = tmp_path / str(number)
        settings = [
            f"LD_PRELOAD={shim}",
            f"FAIL_AT={number}",
            f"FAIL_MARK={mark}",
            *["FAIL_LASTING=1"] * lasting,
        ]
        result = run_with(mpi, ["env", *settings], victim, channel)
        assert_success_or_clear_error(result, f"allocation {number}")
        assert mark.exists() or result.returncode == 0
        return mark.exists()

    assert not fail(10**9)
    first = 1
    while all(in_parallel(fail, range(first, first + AT_ONCE))):
        first += AT_ONCE
    assert first > 50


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

    def fail(fault):
        call, number = fault
        wrapper = [
            "strace",
            "-o",
            "/dev/null",
            f"--trace={call}",
            f"--inject={call}:error=ENOMEM:when={number}",
        ]
        assert_success_or_clear_error(run_with(mpi, wrapper, victim, channel), f"{call} {number}")

    in_parallel(fail, faults)
