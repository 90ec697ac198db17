"""Trouble with the disk stops the trace and never the program, and is never a pass."""

import json
import shutil
import sys

import pytest
from harness import DEVICE, PROGRAMS, Outcome, execute, simulator_only

HOST = PROGRAMS / "host"
BAD_DISK = PROGRAMS / "libbad_disk.so"


def assert_stopped(outcome, reason):
    assert (outcome.status, outcome.stdout) == (3, "done\n")
    [warning] = outcome.stderr.splitlines()
    assert "tracing stopped" in warning
    assert reason in warning


@pytest.mark.parametrize(
    "faults", ["unmappable", "interrupted", "unmappable interrupted", "remote interrupted"]
)
def test_an_awkward_filesystem_loses_nothing(vramtrace, faults):
    outcome = vramtrace.run(HOST, "churns", runs="process", LD_PRELOAD=BAD_DISK, BAD_DISK=faults)
    assert (outcome.status, outcome.stderr, outcome.counts) == (0, "", (20_000, 20_000))


@pytest.mark.parametrize("faults", ["full", "unmappable full"])
def test_a_write_that_finds_no_space_stops_the_trace(vramtrace, faults):
    outcome = vramtrace.run(HOST, "churns", runs="process", LD_PRELOAD=BAD_DISK, BAD_DISK=faults)
    assert_stopped(outcome, "No space left")
    assert outcome.gaps == ["tracing-stopped", "unfinished-run"]
    assert outcome.counts[0] > 1000


@pytest.mark.usefixtures("gpu_module")
def test_a_kill_loses_nothing_on_a_networks_disk(vramtrace):
    script = "import gpu, os\nfor _ in range(3000): gpu.Block(8)\nos.kill(os.getpid(), 9)"
    outcome = vramtrace.run(sys.executable, "-c", script, LD_PRELOAD=BAD_DISK, BAD_DISK="remote")
    assert (outcome.counts, outcome.gaps) == ((3000, 3000), ["killed"])


def run_on_a_disk(vramtrace, disk, script, *options):
    (vramtrace.folder / "disk").mkdir()
    mount = f'mount -t tmpfs -o {disk} tmpfs disk && exec "$@"'

    def on_the_disk(*command):
        return execute("unshare", "-rm", "sh", "-c", mount, "sh", *command, cwd=vramtrace.folder)

    if not shutil.which("unshare") or on_the_disk("true").returncode:
        pytest.skip("needs leave to mount a tmpfs in a private namespace")
    options = [*options, "--trace", "disk/trace", "--runs", "process", "--output", "out.json"]
    result = on_the_disk(vramtrace.program, "run", *DEVICE, *options, "sh", "-c", script)
    report = json.loads((vramtrace.folder / "out.json").read_text())
    assert report["command_status"] == 0, result.stderr
    return Outcome(result.returncode, result.stdout, result.stderr, report, None)


@pytest.mark.parametrize(
    ("disk", "before", "gap"),
    [
        ("size=256k", "", "tracing-stopped"),
        ("size=256k", "cat /dev/zero >disk/filler 2>/dev/null;", "damaged-trace"),
        (
            "nr_inodes=8",
            "touch disk/1 disk/2 disk/3 disk/4 disk/5 disk/6 2>/dev/null;",
            "damaged-trace",
        ),
    ],
    ids=["fills", "is full already", "has no inode left"],
)
def test_run_reports_when_a_real_disk(vramtrace, disk, before, gap):
    outcome = run_on_a_disk(vramtrace, disk, f"{before} '{HOST}' churns", "--max-trace-size", "1G")
    assert_stopped(outcome, "No space left")
    assert gap in outcome.gaps


def test_all_processes_together_leave_the_program_its_share_of_the_disk(vramtrace):
    script = (
        f"for _ in $(seq 8); do '{HOST}' churns; done; head -c 5500000 /dev/zero >disk/checkpoint"
    )
    outcome = run_on_a_disk(vramtrace, "size=8m", script)
    assert (outcome.status, "tracing-stopped" in outcome.gaps) == (3, True)
    assert "a quarter of its disk's free space" in outcome.stderr
    assert outcome.counts[0] > 20_000


@pytest.mark.parametrize("size", [1, 1000, 50_000, 200_000])
def test_max_trace_size_stops_the_trace(vramtrace, size):
    outcome = vramtrace.run(HOST, "churns", runs="process", options=["--max-trace-size", size])
    assert_stopped(outcome, "--max-trace-size")
    assert "tracing-stopped" in outcome.gaps
    [file] = outcome.trace.glob("*.vtrace")
    assert size - 2000 < file.stat().st_size <= max(size, 2000)


def test_a_trace_that_stops_after_the_exit_was_recorded_is_a_gap(vramtrace):
    outcome = vramtrace.run(HOST, "allocates_last_of_all", options=["--max-trace-size", "50k"])
    assert_stopped(outcome, "--max-trace-size")
    assert "damaged-trace" in outcome.gaps


def test_a_trace_under_max_trace_size_is_whole(vramtrace):
    outcome = vramtrace.run(HOST, "churns", runs="process", options=["--max-trace-size", "20MB"])
    assert (outcome.status, outcome.stderr, outcome.counts) == (0, "", (20_000, 20_000))


def test_a_warning_to_a_broken_pipe_does_not_kill_the_program(vramtrace):
    outcome = vramtrace.run(HOST, "has_a_broken_stderr", options=["--max-trace-size", "50k"])
    assert (outcome.status, outcome.stdout) == (3, "done\n")


def test_a_trace_that_cannot_grow_stops_with_one_warning_and_a_gap(vramtrace):
    outcome = vramtrace.run(HOST, "may_write_little", runs="process")
    assert outcome.stdout == "done\n"
    assert outcome.stderr.count("tracing stopped") == 1
    assert outcome.status == 3
    assert "tracing-stopped" in outcome.gaps


def test_an_unwritable_folder_does_not_stop_the_program(vramtrace):
    result = vramtrace.preloaded(HOST, "throws", VRAMTRACE_DIR="/dev/null/trace")
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert result.stderr.count("\n") == 1


def test_a_folder_that_is_unwritable_from_the_start_is_a_gap(vramtrace):
    into = [*DEVICE, "--trace", "/dev/null/trace"]
    result = vramtrace(
        "run", *into, "--format=json", "--output=out", "--allow-no-gpu", HOST, "throws"
    )
    report = json.loads((vramtrace.folder / "out").read_text())
    outcome = Outcome(result.returncode, result.stdout, result.stderr, report, None)
    assert_stopped(outcome, "/dev/null/trace")
    assert (outcome.gaps, report["command_status"]) == (["tracing-stopped"], 0)
    assert vramtrace("record", *into, "sh", "-c", "exit 7").returncode == 7
    assert report["coverage"]["simulated"] == bool(DEVICE)
    assert vramtrace("record", *into, "--append", "true").returncode == 2


def test_a_program_that_marks_its_runs_survives_an_unwritable_folder(vramtrace):
    script = "import vramtrace\nwith vramtrace.run('a'): print('done')"
    steps = '"$0" mark && "$1" -c "$2"'
    command = ["sh", "-c", steps, vramtrace.program, sys.executable, script]
    result = vramtrace("record", "--trace", "/dev/null/trace", "--", *command)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (0, "done\n", 1)


def test_the_launcher_survives_a_file_size_limit_of_nothing(vramtrace):
    script = 'ulimit -f 0; exec "$0" record --trace trace -- echo done'
    result = execute("sh", "-c", script, vramtrace.program, cwd=vramtrace.folder)
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert "tracing stopped" in result.stderr


@simulator_only
def test_a_process_with_no_descriptor_left_is_a_gap(vramtrace):
    outcome = vramtrace.run(HOST, "has_no_descriptor_left", runs="process")
    assert outcome.stdout == "done\n"
    assert "damaged-trace" in outcome.gaps


def test_a_process_that_cannot_reach_the_folder_is_a_gap_beside_one_that_passes(vramtrace):
    script = f"'{HOST}' churns >/dev/null; mv trace1 away; touch trace1; '{HOST}' throws;"
    outcome = vramtrace.run("sh", "-c", script + "rm trace1; mv away trace1", runs="process")
    assert_stopped(outcome, "cannot create")
    assert vramtrace.report(outcome.trace).gaps == ["damaged-trace"]


def test_a_file_that_lost_its_end_to_zeros_is_a_gap(vramtrace):
    trace = vramtrace.run(HOST, "churns", runs="process").trace
    [file] = trace.glob("*.vtrace")
    whole = file.read_bytes()
    exit_record = whole.rindex(b"\x1a", 0, len(whole) - 3)
    file.write_bytes(whole[:exit_record] + bytes(64))
    assert "damaged-trace" in vramtrace.report(trace).gaps
