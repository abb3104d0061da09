"""However a job on this machine goes wrong, it ends, says why, and leaves nothing behind."""

import os
import re
import signal

import pytest
from harness import ROOT, run, succeed, tool
from mpiexec import BEHAVE, HOST, assert_all_end, lines, processes_with, read_until, sh, started


@pytest.fixture
def mark(tmp_path):
    """A variable that tells this test's processes from all others."""
    return f"MARK={tmp_path}"


def verdict(result):
    return result.returncode, result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("how", "status", "cause"),
    [
        ("crash", 139, "was killed by signal 11 (Segmentation fault)"),
        (
            "kill",
            137,
            "was killed by signal 9 (Killed). If nobody sent it, check `dmesg` for lack of memory.",
        ),
        ("exit3", 3, "exited with status 3"),
        ("exit0", 1, "exited with status 0 without calling MPI_Finalize"),
        ("abort42", 42, "aborted the job with code 42"),
        ("exec", 1, "closed its connection to mpiexec without calling MPI_Finalize"),
    ],
)
def test_rank_fails(mpi, mark, how, status, cause):
    result = run("env", mark, mpi.mpiexec, "-n", 4, mpi.compile(BEHAVE), how)
    assert verdict(result) == (status, f"mpiexec: rank 1 on {HOST} {cause}")
    assert lines(result.stdout) == [f"last words of {rank}" for rank in range(4)]
    assert processes_with(mark) == []


def test_abort_code_that_would_wrap_to_success(mpi):
    assert mpi.run(2, BEHAVE, "abort256").returncode == 1


def test_rank_exits_while_others_wait_in_init(mpi):
    result = run(mpi.mpiexec, "-n", 2, mpi.compile(BEHAVE), ":", "-n", 1, "true")
    assert result.returncode == 1
    assert f"rank 2 on {HOST} exited with status 0 while other ranks wait for it in MPI_Init" in result.stderr


def test_first_failure_counts_and_stubborn_ranks_die(mpi, mark):
    script = """case $PMI_RANK in
        0) trap 'exit 9' TERM; sleep 600 & wait ;;
        1) trap '' TERM; setsid sleep 600 & sleep 600 ;;
        2) exit 5 ;;
    esac"""
    result = run("env", mark, mpi.mpiexec, "-n", 3, *sh(script))
    assert verdict(result) == (5, f"mpiexec: rank 2 on {HOST} exited with status 5")
    assert processes_with(mark) == []


def test_daemon_left_by_a_rank(mpi, mark):
    result = run("env", mark, mpi.mpiexec, "-n", 1, *sh("setsid sleep 600 &"))
    assert verdict(result) == (0, "mpiexec: killed processes that the ranks started and left running")
    assert processes_with(mark) == []


@pytest.mark.parametrize("victim", ["mpiexec", "keeper"])
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_no_rank_outlives_the_launcher(mpi, mark, victim, how):
    script = "setsid sleep 600 & echo $PPID; wait"
    with started("env", "--default-signal", mark, mpi.mpiexec, "-n", 3, *sh(script)) as job:
        keeper = int(read_until(job.stdout, "\n", 3).split()[0])
        os.kill(job.pid if victim == "mpiexec" else keeper, how)
        assert job.wait(60) in (128 + how, -signal.SIGKILL)
        assert_all_end(mark)


def test_ignored_signals(mpi):
    """nohup is respected, and an ignored SIGCHLD hides no status."""
    with started(
        "env", "--ignore-signal=HUP,CHLD", mpi.mpiexec, "-n", 1, *sh("echo up; read x; exit 4")
    ) as job:
        read_until(job.stdout, "up")
        os.killpg(job.pid, signal.SIGHUP)
        job.communicate(b"\n", 60)
        assert job.returncode == 4


@pytest.mark.parametrize(
    ("content", "mode", "status", "cause"),
    [
        (None, 0, 127, "No such file or directory"),
        (b"#!/bin/sh\n", 0o644, 126, "Permission denied"),
        (b"#!/bin/sh\r\ntrue\r\n", 0o755, 127, "its interpreter or loader is missing"),
        (b"\x7fELF", 0o755, 126, "built for another architecture"),
    ],
)
def test_program_cannot_run(mpi, tmp_path, content, mode, status, cause):
    if content:
        (tmp_path / "program").write_bytes(content)
        (tmp_path / "program").chmod(mode)
    result = run(mpi.mpiexec, "-n", 2, "sleep", 600, ":", "-n", 8, "./program", cwd=tmp_path)
    assert result.returncode == status
    assert re.fullmatch(f"mpiexec: rank 2 on {HOST} cannot run ./program: .*{cause}.*\n", result.stderr)


def test_loader_error_shows_once(mpi, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    succeed(mpi.mpicc, "-shared", "main.c", "-o", "libgone.so", cwd=tmp_path)
    succeed(mpi.mpicc, "main.c", "-L.", "-Wl,--no-as-needed", "-lgone", cwd=tmp_path)
    result = run(mpi.mpiexec, "-n", 8, tmp_path / "a.out")
    assert result.returncode == 127
    assert result.stderr.count("libgone.so") == 1
    assert re.match(rf"mpiexec: rank \d on {HOST}: .*error while loading shared libraries", result.stderr)


def test_descriptor_limits(mpi):
    def launch(limit):
        return run("prlimit", f"--nofile={limit}", mpi.mpiexec, "-n", 40, *sh("ulimit -n"))

    assert launch("32:200").stdout == "32\n" * 40
    refused = launch("100:100")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert re.match(
        r"mpiexec: 40 ranks need \d+ file descriptors, .* is 100. Raise `ulimit -Hn`", refused.stderr
    )


def assert_waits_shown(text):
    for rank in (0, 2):
        assert re.search(rf"rank {rank} on {HOST}.*MPI_Recv", text)
    assert f"mpiexec: rank 1 on {HOST} is not waiting in an MPI call\n" in text


def test_timeout_shows_waits(mpi):
    result = run(mpi.mpiexec, "--timeout", 2, "-n", 3, mpi.compile(BEHAVE), "stuck")
    assert verdict(result) == (124, "mpiexec: the job was ended at its time limit of 2 s")
    assert_waits_shown(result.stderr)


def test_signal_shows_waits_and_the_job_goes_on(mpi):
    with started(mpi.mpiexec, "-n", 3, mpi.compile(BEHAVE), "stuck") as job:
        read_until(job.stdout, "stuck")
        for _ in range(2):
            job.send_signal(signal.SIGUSR1)
            assert_waits_shown(read_until(job.stderr, "not waiting in an MPI call\n"))
        assert job.poll() is None


def test_timeout_names_ranks_held_in_init(mpi):
    barrier = ("bash", "-c", "echo cmd=barrier_in >&$PMI_FD; exec sleep 600")
    result = run(mpi.mpiexec, "-n", 3, *barrier, ":", "-n", 1, "sleep", 600, env={"MPIEXEC_TIMEOUT": 1})
    assert result.stderr.splitlines()[:2] == [
        f"mpiexec: ranks 0-2 on {HOST} are waiting for the others in MPI_Init or MPI_Finalize",
        f"mpiexec: rank 3 on {HOST} is not waiting in an MPI call",
    ]


def speak_pmi(mpi, ranks, script):
    ask = 'ask() { echo "$@" >&$PMI_FD; read -r reply <&$PMI_FD; echo "$reply"; }'
    return run(mpi.mpiexec, "-n", ranks, "bash", "-c", f"{ask}; {script}")


def test_pmi_replies(mpi):
    script = """ask cmd=init pmi_version=2 pmi_subversion=0
        printf cmd=get_ >&$PMI_FD; sleep 0.05; ask universe_size
        ask cmd=put kvsname=x key=k value=a b=c
        ask cmd=get kvsname=x key=k; ask cmd=get kvsname=x key=none
        ask cmd=get kvsname=x key=PMI_process_mapping"""
    assert speak_pmi(mpi, 1, script).stdout.splitlines() == [
        "cmd=response_to_init rc=-1 pmi_version=1 pmi_subversion=1",
        "cmd=universe_size rc=0 size=1",
        "cmd=put_result rc=0",
        "cmd=get_result rc=0 value=a b=c",
        "cmd=get_result rc=-1 msg=key_not_found",
        "cmd=get_result rc=0 value=(vector,(0,1,1))",
    ]


@pytest.mark.parametrize("line", ["hello", "cmd=spawn", "cmd=put key=" + "k" * 64, "x" * 5000], ids=range(4))
def test_bad_pmi_line_ends_the_job(mpi, line):
    result = speak_pmi(mpi, 1, f"ask {line}")
    assert result.returncode == 1
    assert f"rank 0 on {HOST} sent a bad PMI-1 request" in result.stderr


def test_serves_mpichs_client(mpi, tmp_path):
    succeed(tool("mpicc.mpich"), f"-I{ROOT}/tests", ROOT / BEHAVE, "-o", tmp_path / "a")
    found = succeed(mpi.mpiexec, "-n", 3, tmp_path / "a")
    assert [line for line in lines(found) if " of 3" in line] == [
        f"{n} of 3 on {HOST} in program 0" for n in range(3)
    ]


def test_script_runs_two_programs_in_turn(mpi):
    assert len(lines(succeed(mpi.mpiexec, "-n", 3, *sh('"$0" && "$0"'), mpi.compile(BEHAVE)))) == 6
