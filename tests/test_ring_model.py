"""Spin explores every interleaving of a model of the shared-memory ring and its sleep and wake handshake."""

import re

import pytest
from harness import ROOT, run, succeed, tool


def errors_with(options, folder):
    succeed(tool("spin"), *options, "-a", ROOT / "tests/spin/ring.pml", cwd=folder)
    succeed("cc", "-w", "-DSAFETY", "pan.c", "-o", "pan", cwd=folder)
    output = run("./pan", "-m100000", "-w22", cwd=folder).stdout
    assert "too small" not in output
    return int(re.search(r"errors: (\d+)", output)[1])


@pytest.mark.parametrize("options", [[], ["-DMEMBARRIER"]], ids=["fences", "membarrier"])
def test_no_wake_up_is_lost(options, tmp_path):
    assert errors_with(options, tmp_path) == 0


@pytest.mark.parametrize("bug", ["NO_FENCE", "NO_LOOK_AFTER_ARM", "NO_LOOK_AFTER_SWEEP", "NO_WAKE_FOR_ROOM"])
def test_each_step_is_needed(bug, tmp_path):
    assert errors_with([f"-DBUG_{bug}"], tmp_path) > 0
