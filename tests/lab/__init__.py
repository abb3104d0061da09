"""Runs shell scripts on real verbs, in the guests of rdma-lab. A boot takes seconds, so share one:

results = lab.run({"cpi": lab.across(cpi), "devices": "ibv_devices"}, guests=2)
assert results["cpi"].returncode == 0
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import harness

SCRIPT = Path(__file__).resolve().with_name("rdma-lab")
TOOLS = ("qemu-system-x86_64", "busybox", "cpio", "depmod", "rdma", "xz", "setpriv", "mpiexec.hydra")

# Put before a command: an ordinary user, who can still read a checkout in a private folder.
UNPRIVILEGED = (
    "setpriv --reuid 65534 --regid 65534 --clear-groups"
    " --inh-caps +dac_read_search --ambient-caps +dac_read_search"
)


def command(*words, env=None):
    """A quoted command line, with `env` added to its environment."""
    settings = [f"{name}={value}" for name, value in (env or {}).items()]
    return shlex.join(["env", *settings, *map(str, words)])


def across(*words, ranks=2, env=None):
    """A command line that runs an MPI program under Hydra, with the ranks dealt out to both guests."""
    launcher = ("mpiexec.hydra", "-launcher", "ssh", "-launcher-exec", "/run/lab/lab-rsh")
    return command(*launcher, "-hosts", "node1,node2", "-n", ranks, *words, env=env)


def run(scripts, guests=1, timeout=120):
    """Boots once, and runs each script of a dict in turn with bash on node1, for at most `timeout` seconds.
    Returns a dict of their results with the same keys; one that runs out of time fails the test at once."""
    harness.require(platform.machine() == "x86_64", "an x86-64 host for the RDMA lab")
    for tool in TOOLS:
        harness.require(shutil.which(tool, path=os.environ["PATH"] + ":/usr/sbin:/sbin"), tool)
    with tempfile.TemporaryDirectory() as folder:
        share = Path(folder)
        for number, script in enumerate(scripts.values()):
            (share / f"{number}.sh").write_text(script + "\n")
        # /run/share is slow, so output goes to /run first.
        steps = f"""
            for step in $(seq 0 {len(scripts) - 1}); do
                echo "step $step: $(head -c 500 /run/share/$step.sh)"
                start=$EPOCHREALTIME SECONDS=0
                timeout -k 2 {timeout} bash /run/share/$step.sh > /run/$step.out 2> /run/$step.err
                echo $? $start $EPOCHREALTIME > /run/$step.status
                if ((SECONDS >= {timeout})); then
                    echo "That step still ran after {timeout} s."
                    tail -n 40 /run/$step.out /run/$step.err
                    exit 1
                fi
            done
            cp /run/*.out /run/*.err /run/*.status /run/share/"""
        options = ["--patience", timeout + 60, *(["--two"] if guests == 2 else [])]
        limit = 600 + timeout * len(scripts)
        harness.succeed(SCRIPT, *options, "--share", share, steps, timeout=limit, cwd=harness.ROOT)

        results = {}
        for number, (name, script) in enumerate(scripts.items()):
            files = (share / f"{number}.{kind}" for kind in ("status", "out", "err"))
            ending, out, err = (file.read_text(errors="replace") for file in files)
            status, start, end = ending.split()
            results[name] = subprocess.CompletedProcess(script, int(status), out, err)
            print(f"{float(end) - float(start):5.1f} s, status {status}: {name}")  # pytest -s shows this
        return results


def counters(result):
    """The counts that MINIMPI_STATS=1 printed for the rdma channel, by name."""
    return {name: int(count) for name, count in re.findall(r"^  rdma +(\D+?) +(\d+)", result.stderr, re.M)}
