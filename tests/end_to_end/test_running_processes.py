"""Reports on a live trace, `vramtrace mark` and `vramtrace attach`."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import (
    DEVICE,
    ON_HARDWARE,
    PROGRAMS,
    SOURCES,
    Outcome,
    execute,
    line_of,
    simulator_only,
)

SERVER = PROGRAMS / "server"
LEAK_LINE = line_of(SOURCES / "server.cpp", "// the leak")
TORCH_SERVER = SOURCES / "torch_server.py"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give files to a user")
NOBODY = 65534


@contextmanager
def serving(vramtrace, *command, **environment):
    """A process of ours that has begun its work, and must finish it with its right output."""
    process = vramtrace.started(*command, stdin=subprocess.PIPE, **environment)
    try:
        assert process.stdout.readline() == "ready\n"
        yield process
        process.stdin.close()
        assert (process.stdout.read(), process.stderr.read()) == ("finished\n", "")
        assert process.wait() == 0
    finally:
        process.kill()
        process.wait()


def untraced(vramtrace, *command):
    libraries = sorted(vramtrace.simulator.glob("*.so.*"), reverse=True)
    device = {"LD_LIBRARY_PATH": vramtrace.simulator, "LD_PRELOAD": ":".join(map(str, libraries))}
    return serving(vramtrace, *command, **({} if ON_HARDWARE else device))


def recorded(vramtrace, *command):
    return serving(vramtrace, vramtrace.program, "record", *DEVICE, "--trace", "t", "--", *command)


def ask(server, requests=1):
    for _ in range(requests):
        server.stdin.write("\n")
        server.stdin.flush()
        assert server.stdout.readline() == "served\n"


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def leaks(outcome):
    return [(each["verdict"], each["site"]["line"]) for each in outcome.findings if each["fails"]]


def outcome_of_attach(status, stdout, stderr):
    if "ptrace of process" in stderr:
        pytest.skip("needs permission to use ptrace")
    assert stdout, stderr
    return Outcome(status, stdout, stderr, json.loads(stdout), None)


def attach(vramtrace, process, *options, duration="0.4s"):
    result = vramtrace("attach", process.pid, "--duration", duration, "--format", "json", *options)
    return outcome_of_attach(result.returncode, result.stdout, result.stderr)


@contextmanager
def attached(vramtrace, process):
    command = "attach", process.pid, "--trace", "t", "--format", "json"
    launcher = vramtrace.started(vramtrace.program, *command)
    try:
        if "recording process" not in (line := launcher.stderr.readline()):
            outcome_of_attach(2, "", line)
        yield launcher
    finally:
        launcher.kill()
        launcher.communicate()


def ended(launcher):
    stdout, stderr = launcher.communicate(timeout=60)
    return outcome_of_attach(launcher.returncode, stdout, stderr)


@pytest.mark.parametrize("leaked", [0, 24])
def test_a_trace_is_reported_while_it_is_written(vramtrace, leaked):
    with recorded(vramtrace, SERVER, "busy", leaked):
        time.sleep(0.2)
        outcomes = [vramtrace.report("t") for _ in range(5)]
    for outcome in outcomes:
        assert outcome.status == (1 if leaked else 3)
        assert outcome.gaps == ["unfinished"]
        assert "still running" in outcome.report["coverage"]["gaps"][0]["message"]
        assert leaks(outcome) == ([("leak", LEAK_LINE)] if leaked else [])
        assert "undecided" not in dict(outcome.verdicts)
    assert outcomes[0].counts < outcomes[-1].counts
    assert vramtrace.report("t").gaps == []


@pytest.mark.parametrize("leaked", [0, 24])
def test_marks_are_the_runs_of_a_server(vramtrace, leaked):
    with recorded(vramtrace, SERVER, "asked", leaked) as server:
        for _ in range(6):
            assert vramtrace("mark", "--trace", "t", "batch").returncode == 0
            ask(server, 3)
        vramtrace("mark", "--trace", "t")
        live = vramtrace.report("t")
        ask(server)
    vramtrace("mark", "--trace", "t")  # too late: the server's memory has gone with it
    final = vramtrace.report("t")
    assert (live.gaps, final.gaps, final.status) == (["unfinished"], [], 1 if leaked else 0)
    for outcome in live, final:
        assert outcome.run_names == ["batch"] * 6
        assert [run["live_bytes_at_end"] for run in outcome.report["runs"]] == [
            512 + 3 * leaked * batches for batches in range(1, 7)
        ]
        assert leaks(outcome) == ([("leak", LEAK_LINE)] if leaked else [])


def test_a_traced_shell_script_marks_with_no_options(vramtrace):
    script = 'for name in a b; do "$0" mark $name; printf ... | "$1" asked 24; done; "$0" mark'
    outcome = vramtrace.run("sh", "-c", script, vramtrace.program, SERVER)
    assert (outcome.status, outcome.run_names, outcome.gaps) == (0, ["a", "b"], [])
    assert [run["peak_bytes"] for run in outcome.report["runs"]] == [256 + 512 + 64 + 3 * 24] * 2


@needs_root
def test_only_the_folders_owner_can_mark(vramtrace):
    with recorded(vramtrace, SERVER, "asked", 24) as server:
        for _ in range(5):
            vramtrace("mark", "--trace", "t", "theirs")
            ask(server, 2)
    for mark in (vramtrace.folder / "t").glob("*.vtmark"):
        os.chown(mark, NOBODY, -1)
    outcome = vramtrace.report("t")
    assert [run["inferred"] for run in outcome.report["runs"]] == [True] * 10
    assert "owner did not make were ignored" in outcome.notes

    os.chown(vramtrace.folder / "t", NOBODY, -1)
    refused = vramtrace("mark", "--trace", "t")
    assert refused.returncode == 2
    assert "only that user can mark it" in refused.stderr


def test_a_damaged_mark_is_a_gap(vramtrace):
    with recorded(vramtrace, SERVER, "asked", 0) as server:
        ask(server, 5)
    vramtrace.write("t/mark-1-1.vtmark", "nonsense")
    assert vramtrace.report("t").gaps == ["damaged-trace"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["mark"], "--trace"),
        (["mark", "--trace", "nowhere"], "No such file"),
        (["attach", 2**22 + 1], "no running process"),
        (["attach", "0"], "no running process"),
        (["attach", os.getpid()], "has not "),  # loaded CUDA, or after some tests, started it
        (["attach", os.getpid(), "--runs", "nvtx:step"], "NVTX takes no listener"),
        (["attach", os.getpid(), "--duration", "soon"], "--duration"),
    ],
    ids=range(7),
)
def test_wrong_usage_is_explained_and_leaves_nothing(vramtrace, words, message):
    result = vramtrace(*words)
    assert result.returncode == 2
    assert message in result.stderr
    assert list(vramtrace.folder.iterdir()) == []


def check_finds_cpp_leak(vramtrace, how, attaches=1):
    with untraced(vramtrace, SERVER, how, 24) as server:
        for _ in range(attaches):
            outcome = attach(vramtrace, server)
            assert (outcome.status, leaks(outcome), outcome.gaps) == (1, [("leak", LEAK_LINE)], [])
            assert "earlier allocations are unknown" in outcome.notes


@pytest.mark.parametrize("how", ["paced", "busy", "loading"])
def test_attaching_twice_finds_a_cpp_leak_twice(vramtrace, how):
    check_finds_cpp_leak(vramtrace, how, attaches=2)


def test_attaching_to_a_healthy_loop_passes(vramtrace):
    with untraced(vramtrace, SERVER, "busy", 0) as server:
        outcome = attach(vramtrace, server)
    assert (outcome.status, outcome.gaps) == (0, [])


def test_ctrl_c_ends_an_attachment_that_counted_each_call_once(vramtrace):
    with untraced(vramtrace, SERVER, "asked", 24) as server:
        ask(server, 2)
        with attached(vramtrace, server) as launcher:
            again = vramtrace("attach", server.pid)
            for _ in range(5):
                vramtrace("mark", "--trace", "t")
                ask(server)
            vramtrace("mark", "--trace", "t")
            os.killpg(launcher.pid, signal.SIGINT)
            outcome = ended(launcher)
        ask(server, 2)
    assert (again.returncode, "already being traced" in again.stderr) == (2, True)
    assert (outcome.counts, outcome.gaps) == ((5 * 4, 5 * 3 - 1), [])
    assert ("leak", 5 * 24) in outcome.verdicts
    assert vramtrace.report("t").counts == outcome.counts


def test_the_tracer_lets_go_when_attach_is_killed(vramtrace):
    with untraced(vramtrace, SERVER, "paced", 24) as server:
        threads = os.listdir(f"/proc/{server.pid}/task")
        with attached(vramtrace, server) as launcher:
            launcher.kill()
        wait_until(lambda: ".vtrace" not in Path(f"/proc/{server.pid}/maps").read_text())
        if not ON_HARDWARE:  # where CUPTI may keep a thread
            wait_until(lambda: os.listdir(f"/proc/{server.pid}/task") == threads)


@pytest.mark.parametrize("how", ["spinning", "waiting", "sleeping"])
def test_a_borrowed_thread_notices_nothing(vramtrace, how):
    with untraced(vramtrace, SERVER, how, 0) as server:
        outcome = attach(vramtrace, server, duration="0.1s")
        server.send_signal(signal.SIGUSR1)
    assert "made none while it was watched" in outcome.report["coverage"]["gaps"][0]["message"]


def test_a_long_write_is_left_to_finish(vramtrace):
    with untraced(vramtrace, SERVER, "writing", 24) as server:
        time.sleep(0.2)
        assert attach(vramtrace, server).status in (0, 1, 3)


@simulator_only  # a real driver has threads of its own to borrow
@pytest.mark.slow
def test_with_no_safe_moment_attach_gives_up(vramtrace):
    with untraced(vramtrace, SERVER, "stuck", 0) as server:
        time.sleep(0.2)
        result = vramtrace("attach", server.pid)
        server.send_signal(signal.SIGUSR1)
    assert result.returncode == 2
    assert all(words in result.stderr for words in ("no safe moment", "It is unharmed"))


def kill_attach_at_random(vramtrace, server, seed):
    """Anywhere from its start to the first events, as timed on this machine."""
    start = time.monotonic()
    with attached(vramtrace, server):
        span = time.monotonic() - start
    moments = random.Random(seed)
    for _ in range(10):
        wait_until(lambda: ".vtrace" not in Path(f"/proc/{server.pid}/maps").read_text())
        launcher = vramtrace.started(vramtrace.program, "attach", server.pid)
        time.sleep(moments.uniform(0, 1.2 * span))
        launcher.kill()
        launcher.communicate()
    time.sleep(0.5)  # for the tracer to notice


@pytest.mark.parametrize("how", ["paced", "busy", "loading"])
def test_attach_can_be_killed_at_any_moment(vramtrace, how):
    with untraced(vramtrace, SERVER, how, 24) as server:
        kill_attach_at_random(vramtrace, server, seed=how)
        assert leaks(attach(vramtrace, server)) == [("leak", LEAK_LINE)]


def test_an_attachment_ends_with_its_process(vramtrace):
    with (
        untraced(vramtrace, SERVER, "asked", 24) as server,
        attached(vramtrace, server) as launcher,
    ):
        ask(server, 8)
        server.stdin.close()
        outcome = ended(launcher)
    assert (leaks(outcome), outcome.gaps) == ([("leak", LEAK_LINE)], [])


def test_attaching_without_cupti_sees_linked_calls_and_is_a_gap(vramtrace):
    with untraced(vramtrace, SERVER, "paced", 24) as server:
        outcome = attach(vramtrace, server, "--cupti", "off")
    assert (outcome.status, outcome.gaps) == (3, ["attached-without-cupti"])
    assert outcome.counts[0] // len(outcome.run_names) == 3


def test_a_preloaded_process_is_already_traced(vramtrace):
    device = {} if ON_HARDWARE else {"LD_LIBRARY_PATH": vramtrace.simulator}
    tracer = {"LD_PRELOAD": vramtrace.tracer, "VRAMTRACE_DIR": "t"}
    with serving(vramtrace, SERVER, "paced", 0, **device, **tracer) as server:
        result = vramtrace("attach", server.pid)
    if "ptrace of process" in result.stderr:
        pytest.skip("needs permission to use ptrace")
    assert (result.returncode, "already being traced" in result.stderr) == (2, True)


def test_attach_says_what_to_do_without_ptrace(vramtrace):
    without_ptrace = ["setpriv", "--bounding-set=-sys_ptrace"] if os.geteuid() == 0 else []
    script = """
        import ctypes, sys
        PR_SET_DUMPABLE = 4
        ctypes.CDLL("libcuda.so.1").cuInit(0)
        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
        print("ready", flush=True)
        sys.stdin.read()
        print("finished")
    """
    with untraced(vramtrace, sys.executable, vramtrace.write("shy.py", script)) as server:
        refused = execute(
            *without_ptrace, vramtrace.program, "attach", server.pid, cwd=vramtrace.folder
        )
    assert refused.returncode == 2
    assert all(cure in refused.stderr for cure in ("ptrace_scope", "CAP_SYS_PTRACE", "LD_PRELOAD"))


def check_finds_torch_leak(vramtrace, server, *options):
    outcome = attach(vramtrace, server, *options, duration="1s")
    line = line_of(TORCH_SERVER, "# the leak")
    assert (outcome.status, leaks(outcome), outcome.gaps) == (1, [("leak", line)], [])
    assert "HISTORY" in outcome.findings[0]["holders"][0]
    return outcome


def test_attaching_to_pytorch_passes_and_then_finds_a_leak(vramtrace, torch_python):
    with untraced(vramtrace, torch_python, TORCH_SERVER) as server:
        healthy = attach(vramtrace, server)
        vramtrace.write("leak", "")
        leaking = check_finds_torch_leak(vramtrace, server, "--runs", "py:__main__:step")
    assert (healthy.status, healthy.gaps) == (0, [])
    assert set(leaking.run_names) == {"step"}


@pytest.mark.slow
@pytest.mark.parametrize("attempt", range(50))
def test_attaching_works_every_time(vramtrace, torch_python, attempt):
    how = ["paced", "busy", "loading"][attempt % 3]
    check_finds_cpp_leak(vramtrace, how)
    with untraced(vramtrace, SERVER, how, 24) as server:
        kill_attach_at_random(vramtrace, server, seed=attempt)
    shutil.rmtree(vramtrace.folder / "t")
    vramtrace.write("leak", "")
    with untraced(vramtrace, torch_python, TORCH_SERVER) as server:
        check_finds_torch_leak(vramtrace, server)
        kill_attach_at_random(vramtrace, server, seed=attempt)


@simulator_only
@pytest.mark.parametrize(
    ("child", "gaps"),
    [
        ("subprocess.run([sys.executable, '-c', 'import gpu, time; time.sleep(1)'])", 1),
        ("os.fork() or os._exit(time.sleep(0.3) or 0); os.wait()", 0),  # it cannot use CUDA
        ("subprocess.run('sleep 0.5; ls >/dev/null', shell=True)", 0),
    ],
    ids=["started", "forked", "a shell"],
)
def test_a_child_during_an_attachment_is_a_gap_if_it_uses_the_gpu(
    vramtrace, gpu_module, child, gaps
):
    script = f"""
        import gpu, os, subprocess, sys, time
        gpu.Block(8)
        print("ready", flush=True)
        for _ in sys.stdin:
            for _ in range(10): gpu.Block(8)
            {child}
            print("served", flush=True)
        print("finished")
    """
    command = sys.executable, "-W", "ignore", vramtrace.write("parent.py", script)
    with untraced(vramtrace, *command) as server, attached(vramtrace, server) as launcher:
        ask(server)
        launcher.send_signal(signal.SIGINT)
        assert ended(launcher).gaps == ["untraced-process"] * gaps
