"""What the tests of mpiexec and of choosing channels run in the lab. They share one boot, which is slow."""

import functools
import shlex

import lab
from harness import tool
from mpiexec import BEHAVE

from startup import ENGINES, GREET, MPIRUN, bare_builds


def engine_scripts(mpi):
    program, scripts = mpi.compile(BEHAVE), {}
    for engine in ENGINES:
        launch = lab.command(mpi.mpiexec, "-engine", tool(engine), "-launcher-exec", "/run/lab/lab-rsh")
        both = f"{launch} -ssh -np 2 node1 node2 {shlex.quote(str(program))}"
        scripts[engine, "hello"] = (
            f"{launch} -genv K V -host node2 -n 1 {program} : -host node1 -n 1 {program}"
        )
        scripts[engine, "crash"] = f"{both} crash"
        scripts[engine, "killed"] = f"""
            find="pidof {program.name}"
            {both} stuck > /run/stuck &
            until grep -q stuck /run/stuck || ! kill -0 $!; do sleep 0.2; done
            lab-rsh node2 $find | wc -w; kill -KILL $!; rm /run/stuck
            while $find || lab-rsh node2 $find | grep .; do sleep 0.2; done >&2"""
    return scripts


def choosing_scripts(mpi):
    """Things go wrong one after another, and the last are not put right."""
    greet, info = mpi.compile(GREET), mpi.prefix / "bin/minimpi-info"
    library = next(mpi.prefix.glob("lib*/**/libminimpi.so.0"))
    patched = bare_builds()[1] / library.name
    verbs = "/usr/lib/x86_64-linux-gnu/libibverbs.so.1"

    def covering(path, cover, script):
        mount = shlex.join(["mount", "--bind", str(cover), str(path)])
        return f"lab-rsh node2 {shlex.quote(mount)}; {script}; s=$?; lab-rsh node2 umount {path}; exit $s"

    mpirun = (
        tool("mpirun.openmpi"),
        *MPIRUN,
        "--mca",
        "plm_rsh_agent",
        "/run/lab/lab-rsh",
        "-H",
        "node1,node2",
    )
    in_small_cgroup = (
        "mount -t cgroup2 none /sys/fs/cgroup && cd /sys/fs/cgroup && echo +cpu > cgroup.subtree_control &&"
        " mkdir -p job/step && echo 75000 50000 > job/cpu.max && echo $$ > job/step/cgroup.procs"
    )
    alone = lab.command(info, "--json")
    return {
        "check": lab.across(info, "--json", ranks=3),
        "pmix": lab.command(*mpirun, "-n", 2, info, "--json"),
        "other build": covering(library, patched, lab.across(greet)),
        "fallback": covering(verbs, "/dev/null", lab.across(greet, ranks=4)),
        "forbidden": covering(verbs, "/dev/null", lab.across(greet, env={"MINIMPI_CHANNELS": "shm,rdma"})),
        "no library": covering(verbs, "/dev/null", f"lab-rsh node2 {alone}"),
        "memlock": f"ulimit -l 16; {lab.UNPRIVILEGED} {alone}",
        "quota": f"{in_small_cgroup} && {alone}",
        "port down": f"ip link set eth0 down; {alone}; ip link set eth0 up",
        "no device": f"rdma link delete rxe0; {alone}",
        "no rdma": f"lab-rsh node2 rdma link delete rxe0; {lab.across(greet)}",
    }


@functools.cache
def on_two_guests(mpi):
    return lab.run(engine_scripts(mpi) | choosing_scripts(mpi), guests=2)
