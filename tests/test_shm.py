"""The shared-memory channel under long runs of mixed traffic."""

import pytest
from harness import ROOT, assert_ok, run, succeed
from scripted import counters

TRAFFIC = "tests/programs/traffic.c"


@pytest.mark.parametrize("wait", ["auto", "sleep"])
@pytest.mark.parametrize("ranks", [2, 3, 8])
def test_mixed_traffic(mpi, ranks, wait):
    assert_ok(mpi.run(ranks, TRAFFIC, env={"MINIMPI_WAIT": wait}))


@pytest.mark.parametrize("wait", ["auto", "sleep"])
@pytest.mark.parametrize("ranks", [2, 4])
def test_neighbours_that_move_between_near_and_distant(mpi, tmp_path, ranks, wait):
    shim = tmp_path / "shim.so"
    succeed("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", ROOT / "tests/faults/jittery_clock.c", "-o", shim)
    command = [mpi.mpiexec, "-n", ranks, "env", f"LD_PRELOAD={shim}", mpi.compile(TRAFFIC)]
    result = run(*command, env={"MINIMPI_STATS": 1, "MINIMPI_WAIT": wait})
    assert counters(result)["shm changes between near and distant"] > 10
