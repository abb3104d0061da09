"""The programs of tests/suite on one node: under every protocol and way of waiting, and under sanitizers."""

import pytest
from harness import SUITE, assert_ok, run, variant

SETTINGS = [
    "MINIMPI_RENDEZVOUS=get",
    "MINIMPI_RENDEZVOUS=put",
    "MINIMPI_RENDEZVOUS=coop",
    "MINIMPI_RENDEZVOUS=copy",
    "MINIMPI_EAGER_LIMIT=8K",
    "MINIMPI_EAGER_LIMIT=1M",
    "MINIMPI_WAIT=sleep",
    "MINIMPI_WAIT=spin",
]


@pytest.fixture
def channel(request):
    return {"MINIMPI_CHANNELS": request.config.getoption("channel")}


@pytest.mark.parametrize("program", SUITE)
def test_alone(mpi, program):
    assert_ok(run(mpi.compile(program)))


@pytest.mark.parametrize("ranks", [2, 3, 7])
@pytest.mark.parametrize("program", SUITE)
def test_rank_counts(mpi, channel, program, ranks):
    assert_ok(mpi.run(ranks, program, env=channel))


@pytest.mark.parametrize("setting", SETTINGS)
def test_settings(mpi, channel, setting):
    for program in SUITE:
        assert_ok(mpi.run(2, program, env=channel | dict([setting.split("=")])))


@pytest.mark.parametrize("program", ["tests/suite/flow.c", "tests/suite/matching.c"])
def test_more_peers_than_a_rank_watches(mpi, program):
    assert_ok(mpi.run(35, program))


@pytest.mark.parametrize("channels", ["shm", "tcp"])
@pytest.mark.parametrize("program", SUITE)
def test_address_and_undefined_behaviour_sanitizers(program, channels):
    flag = "-fsanitize=address,undefined"
    sanitized = variant("asan", "-Db_sanitize=address,undefined", "-Ddebug=true", cflags=(flag,))
    env = {"UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1", "MINIMPI_CHANNELS": channels}
    assert_ok(sanitized.run(3, program, env=env))


@pytest.mark.parametrize("env", [{}, {"MINIMPI_WAIT": "sleep"}, {"MINIMPI_CHANNELS": "tcp"}], ids=str)
def test_thread_sanitizer(env):
    sanitized = variant("tsan", "-Db_sanitize=thread", "-Ddebug=true", cflags=("-fsanitize=thread",))
    # GCC 12's runtime cannot start under the address randomisation of newer kernels.
    program = sanitized.compile("tests/suite/threads.c")
    assert_ok(run("setarch", "-R", sanitized.mpiexec, "-n", 2, program, env=env))
