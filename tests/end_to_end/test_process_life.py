"""Forks, execs, exits and signals harm neither the program nor its trace."""

import fcntl
import os
import random
import select
import signal
import struct
import subprocess
import termios
import time

import pytest
from harness import DEVICE, PROGRAMS, execute, needs_tool, simulator_only

LIVES = PROGRAMS / "lives"


@pytest.mark.parametrize(
    "scenario",
    [
        pytest.param("forks_and_execs", marks=simulator_only),  # a real child cannot use CUDA
        "forks_while_threads_allocate",
        "forks_by_system_call",
        "vforks_and_execs",
        "frees_in_a_destructor",
    ],
)
def test_an_awkward_life_is_traced_whole(vramtrace, scenario):
    outcome = vramtrace.run(LIVES, scenario, runs="process")
    assert (outcome.stdout, outcome.stderr) == ("done\n", "")
    assert (outcome.left_behind, outcome.gaps) == (1000, [])


def test_a_child_with_nothing_to_inherit_cannot_free_unseen(vramtrace):
    outcome = vramtrace.run(LIVES, "forks_and_frees_unseen", runs="process")
    assert (outcome.stdout, outcome.gaps) == ("done\n", ["unseen-allocation"])


@pytest.mark.parametrize("generations", [1, 2])
def test_a_child_may_free_what_it_inherited(vramtrace, torch_python, generations):
    script = f"""
        import os, torch
        inherited = torch.empty(8, device="cuda")
        for _ in range({generations}):
            if os.fork():
                os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
        del inherited
        os._exit(0)
    """
    outcome = vramtrace.run(torch_python, vramtrace.write("forks.py", script), runs="process")
    assert (outcome.report["command_status"], outcome.gaps) == (0, [])
    assert len(outcome.report["processes"]) == 2


def test_each_image_of_an_exec_has_its_own_file(vramtrace):
    outcome = vramtrace.run(LIVES, "execs", runs="process")
    first, second = outcome.report["processes"]
    assert first["pid"] == second["pid"]
    assert (outcome.counts, outcome.report["command_status"]) == ((2, 0), 0)


@simulator_only
def test_threads_may_allocate_during_exit(vramtrace):
    for _ in range(5):
        outcome = vramtrace.run(LIVES, "exits_while_threads_allocate", runs="process")
        assert (outcome.stderr, outcome.report["command_status"]) == ("", 0)
        assert 1000 <= outcome.left_behind <= 1000 + 3 * 8


def test_an_immediate_exit_completes_the_trace(vramtrace):
    settings = {"VRAMTRACE_DIR": "trace", "VRAMTRACE_RUNS": "process", "VRAMTRACE_CUPTI": "off"}
    assert vramtrace.preloaded(LIVES, "exits_at_once", **settings).returncode == 7
    outcome = vramtrace.report("trace")
    assert (outcome.left_behind, outcome.gaps) == (1000, [])


def test_a_signal_handler_that_interrupted_the_tracer_may_exit(vramtrace):
    disk = {"LD_PRELOAD": PROGRAMS / "libbad_disk.so", "BAD_DISK": "signalling"}
    outcome = vramtrace.run(LIVES, "exits_from_a_signal_handler", runs="process", **disk)
    assert (outcome.status, outcome.stderr) == (7, "")
    assert outcome.counts[0] > 1000
    assert "damaged-trace" not in outcome.gaps


@pytest.mark.parametrize("uses_gpu", [[], ["allocates"]])
def test_an_immediate_exit_never_calls_malloc(vramtrace, uses_gpu):
    tool = PROGRAMS / "libother_tool.so"
    outcome = vramtrace.run(LIVES, "exits_where_malloc_is_unsafe", *uses_gpu, LD_PRELOAD=tool)
    assert outcome.status == 7


def test_a_killed_process_loses_no_event(vramtrace):
    outcome = vramtrace.run(LIVES, "is_killed", runs="process")
    coverage = outcome.report["coverage"]
    assert outcome.status == -signal.SIGKILL
    assert outcome.report["command_status"] == 128 + signal.SIGKILL
    assert (coverage["allocations"], coverage["frees"]) == (20_001, 20_000)
    assert "killed" in outcome.gaps


@simulator_only
@pytest.mark.parametrize("seed", range(4))
def test_sigkill_at_random_moments_loses_no_completed_event(vramtrace, seed):
    moments = random.Random(seed)
    launched = seed == 0
    for attempt in range(50):
        trace, books = (vramtrace.folder / f"{name}{attempt}" for name in ("trace", "books"))
        books.write_bytes(bytes(16))
        command = [LIVES, "publishes_its_books", books]
        settings = {"VRAMTRACE_RUNS": "process", "LD_LIBRARY_PATH": vramtrace.simulator}
        if launched:
            command = [vramtrace.program, "record", *DEVICE, "--trace", trace, *command]
        else:
            settings |= {"LD_PRELOAD": vramtrace.tracer, "VRAMTRACE_DIR": trace}
        with vramtrace.started(*command, **settings) as process:
            process.stdout.readline()
            time.sleep(moments.uniform(0, 0.15) ** 2)  # often while the file is being made
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()

        allocations, frees = struct.unpack("QQ", books.read_bytes())
        if allocations == 0 and not any(trace.glob("*.vt*")):
            continue
        outcome = vramtrace.report(trace)
        # Only the call that was under way may be in the trace and not in the books.
        assert (outcome.counts[0] - allocations, outcome.counts[1] - frees) in [
            (0, 0),
            (1, 0),
            (0, 1),
        ]
        assert outcome.status in (1, 3)
        if allocations > 0 or launched:
            assert any("was killed" in gap["message"] for gap in outcome.report["coverage"]["gaps"])


def assert_one_signal_and_a_report(process, number, send):
    assert process.stdout.readline() == "ready\n"
    send()
    stdout, stderr = process.communicate(timeout=60)
    assert (process.returncode, stdout) == (-number, "signalled\n1\n")
    assert "LEAK" in stderr
    assert f"killed by signal {number}" in stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("to", ["launcher", "group", "group that the command has left"])
def test_a_signal_reaches_the_command_once_and_run_still_reports(vramtrace, number, to):
    command = [LIVES, "counts_signals", number.value, *(["leaves"] if "left" in to else [])]
    with vramtrace.started(vramtrace.program, "run", *DEVICE, *command) as process:

        def send():
            if to != "group":
                return os.kill(process.pid if to == "launcher" else -process.pid, number)
            # Held back, or a second copy could merge with the first and go unnoticed.
            process.send_signal(signal.SIGSTOP)
            os.killpg(process.pid, number)
            time.sleep(0.05)
            process.send_signal(signal.SIGCONT)

        assert_one_signal_and_a_report(process, number.value, send)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP], ids=["Ctrl-C", "hang-up"])
def test_a_terminals_signal_reaches_the_command_once(vramtrace, number):
    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    ends = os.openpty()
    command = [vramtrace.program, "run", *DEVICE, LIVES, "counts_signals", number.value]
    with (
        open(ends[0], "wb", buffering=0) as keyboard,
        open(ends[1], "rb") as terminal,
        vramtrace.started(*command, stdin=terminal, prepare=take_terminal) as process,
    ):
        send = keyboard.close if number == signal.SIGHUP else lambda: keyboard.write(b"\x03")
        assert_one_signal_and_a_report(process, number.value, send)


def test_repeated_sigterms_do_not_cost_the_report(vramtrace):
    command = [vramtrace.program, "run", *DEVICE, LIVES, "counts_signals", signal.SIGTERM.value]
    with vramtrace.started(*command) as process:
        process.stdout.readline()
        while process.poll() is None:
            process.terminate()
            time.sleep(0.001)
        assert "LEAK" in process.stderr.read()


def test_record_forwards_a_signal_that_the_command_survives(vramtrace):
    script = "trap 'exit 9' USR1; echo ready; for _ in $(seq 600); do sleep 0.05; done"
    with vramtrace.started(vramtrace.program, "record", "sh", "-c", script) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGUSR1)
        assert process.wait(timeout=60) == 9


@pytest.mark.parametrize("subcommand", ["record", "run"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGSEGV, signal.SIGKILL, signal.SIGALRM])
def test_the_launcher_dies_of_its_commands_signal(vramtrace, subcommand, number):
    with vramtrace.started(
        vramtrace.program, subcommand, "sh", "-c", f"kill -{number} $$"
    ) as process:
        assert process.wait(timeout=60) == -number
    assert vramtrace(subcommand, "sh", "-c", f"exit {128 + number}").returncode == 128 + number


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGALRM])
def test_the_command_does_not_outlive_the_launcher(vramtrace, number):
    with vramtrace.started(
        vramtrace.program, "record", "sh", "-c", "echo; exec sleep 100"
    ) as process:
        process.stdout.readline()
        process.send_signal(number)
        process.communicate(timeout=30)  # until no process has its output open
        assert process.returncode == -number


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
@needs_tool("setpriv")
def test_a_command_that_changed_its_user_does_not_outlive_the_launcher(vramtrace):
    command = "setpriv", "--reuid=65534", "sh", "-c", "echo; exec sleep 100"
    with vramtrace.started(vramtrace.program, "record", *command) as process:
        process.stdout.readline()
        process.kill()
        assert process.communicate(timeout=30)[0] == ""


def test_a_pipes_reader_notices_when_the_command_closes_it(vramtrace):
    command = vramtrace.program, "run", "sh", "-c", "exec >&-; read _"
    with vramtrace.started(*command, stdin=subprocess.PIPE) as process:
        assert select.select([process.stdout], [], [], 30)[0]
        assert (process.stdout.read(), process.poll()) == ("", None)


def test_a_command_that_exits_by_a_system_call_has_ended(vramtrace):
    outcome = vramtrace.run(PROGRAMS / "steps", "exits_by_system_call", runs="process")
    assert (outcome.status, outcome.counts, "did not exit" in outcome.notes) == (0, (1, 1), False)


@needs_tool("cc")
@pytest.mark.parametrize(("like_go", "gaps"), [(True, []), (False, ["unfinished-run"])])
def test_a_child_of_gos_kind_needs_no_record_of_its_exit(vramtrace, like_go, gaps):
    source = vramtrace.write("go.c", "void _cgo_topofstack(void) {}" if like_go else "")
    execute("cc", "-shared", source, "-o", vramtrace.folder / "go.so")
    script = 'LD_PRELOAD=$LD_PRELOAD:./go.so "$0" exits_by_system_call; true'
    assert vramtrace.run("sh", "-c", script, PROGRAMS / "steps", runs="process").gaps == gaps
