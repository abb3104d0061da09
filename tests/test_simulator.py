"""The core and the collectives in the simulator, and the protocol that docs/add-a-protocol.md adds."""

import re
import shutil

import pytest
from harness import BUILD, ROOT, SUITE, assert_ok, run, succeed, variant

TARGET = "tests/simulator/simulate"


def simulator_in(folder):
    succeed("ninja", "-C", folder, TARGET, timeout=600)
    return folder / TARGET


@pytest.fixture(scope="module")
def simulate():
    return simulator_in(BUILD)


def microseconds(simulate, operation, *options, env=None):
    line = succeed(simulate, "--time", operation, *options, env=env)
    return float(re.fullmatch(rf"simulated: {operation} .* takes ([\d.]+) us .*\n", line)[1])


@pytest.mark.parametrize(("ranks", "seeds"), [(None, 30000), (1, 500), (67, 60), (1024, 6)])
def test_random_programs(simulate, ranks, seeds):
    line = succeed(simulate, "--seeds", seeds, *(["--ranks", ranks] if ranks else []), timeout=300)
    passed, deadlocks = map(int, re.match(r"simulated: (\d+) seeds passed, (\d+) of them", line).groups())
    assert passed == seeds
    assert deadlocks < seeds and (deadlocks > 0 or seeds < 10)


def test_a_seed_replays_exactly(simulate):
    first, again, other = (succeed(simulate, "--seed", seed, "--seeds", 50) for seed in (7, 7, 8))
    assert first == again != other


def test_the_model_follows_its_parameters(simulate):
    network = ["--latency", 2, "--bandwidth", 1, "--overhead", 0.25]
    # An eager message pays the overhead twice, the latency once, and for its bytes and 24 of header.
    assert microseconds(simulate, "pingpong", "--bytes", 976, *network) == pytest.approx(3.5, abs=0.01)
    small, large = (microseconds(simulate, "allreduce", "--ranks", ranks, *network) for ranks in (32, 1024))
    assert large == pytest.approx(2 * small, rel=0.1)


@pytest.mark.parametrize(
    "options", [["--time", "nothing"], ["--ranks", "0"], ["--latency", "fast"], ["extra"]]
)
def test_bad_options_are_named(simulate, options):
    result = run(simulate, *options)
    assert result.returncode == 2
    assert options[-1] in result.stderr.splitlines()[0]


@pytest.fixture(scope="module")
def with_ready():
    """minimpi as a reader of the tutorial has it."""
    source = BUILD / "sources/ready"
    for name in succeed("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, source / name)
    shutil.copy2(ROOT / "examples/protocol/ready.c", source / "src/core")
    succeed("patch", "-p1", "-i", "examples/protocol/rows.patch", cwd=source)
    return variant("ready", "-Dwerror=true", source=source)


def test_the_tutorials_protocol_in_the_simulator(with_ready, simulate):
    changed = simulator_in(with_ready.prefix.parent)
    succeed(changed, "--seeds", 10000)
    put = {"MINIMPI_RENDEZVOUS": "put"}
    before, after = (
        microseconds(each, "pingpong", "--bytes", 65536, env=put) for each in (simulate, changed)
    )
    assert before - after > 0.9  # a round trip, on one of the two legs


def test_the_tutorials_protocol_on_real_channels(with_ready, tmp_path):
    for channel in ("shm", "tcp"):
        for program in SUITE:
            assert_ok(with_ready.run(2, program, env={"MINIMPI_CHANNELS": channel}))
    env = {"MINIMPI_STATS": 1, "MINIMPI_TRACE": tmp_path / "run.json"}
    result = with_ready.run(2, "tests/programs/early_receive.c", env=env)
    assert result.stdout == "ok\n"
    assert re.search(r"shm +ready messages +1 +1048576\n", result.stderr)
    assert "ready: fill (shm)" in (tmp_path / "run.json").read_text()
