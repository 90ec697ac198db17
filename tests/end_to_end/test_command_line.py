"""Exit statuses, errors, and the care taken of traces."""

import re
import shutil
import signal
import subprocess
import sys

import pytest
from harness import BUILD, DEVICE, PROGRAMS, ROOT, Product, execute, needs_tool, simulator_only

CORNERS = BUILD / "samples/corners"


def assert_one_line_error(result, words):
    assert result.returncode == 2
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert words in result.stderr


def test_a_command_that_never_touches_a_gpu_is_inconclusive(vramtrace):
    result = vramtrace("run", "--", "echo", "hello")
    assert (result.returncode, result.stdout) == (3, "hello\n")
    assert "never touched a GPU" in result.stderr
    [folder] = vramtrace.folder.iterdir()
    assert folder.name in result.stderr
    assert vramtrace.report(folder).gaps == ["no-gpu-activity"]


def test_a_script_with_no_runs_is_inconclusive(vramtrace, gpu_module):
    outcome = vramtrace.run(sys.executable, "-c", "import gpu; gpu.Block(8)")
    assert (outcome.status, outcome.gaps) == (3, ["no-runs"])


def test_the_commands_own_failure_wins(vramtrace):
    command = [*DEVICE, "--", "sh", "-c", f"'{CORNERS}'; exit 7"]
    assert vramtrace("record", *command).returncode == 7
    assert vramtrace("run", *command).returncode == 7
    assert vramtrace("record", *DEVICE, "--", CORNERS).returncode == 0


def test_the_commands_options_are_its_own(vramtrace):
    for dashes in ([], ["--"]):
        result = vramtrace("record", *dashes, "echo", "--trace", "--", "[a,b]", "", "-h")
        assert result.stdout == "--trace -- [a,b]  -h\n"


def test_fail_on_replaces_the_failing_verdicts(vramtrace):
    trace = vramtrace.run(CORNERS).trace
    assert vramtrace("report", trace, "--fail-on", "none").returncode == 0
    assert vramtrace("report", "--fail-on", "one-time", trace).returncode == 0
    assert vramtrace("report", trace, "--fail-on", "one-time,leak").returncode == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "--", "no-such-program"], "no-such-program: command not found"),
        (["record", "--trace", "t", "--", "/dev/null"], "Permission denied"),
        (["run"], "COMMAND is required"),
        (["run", "--runs", "py:train", "--", "true"], "py:MODULE:FUNCTION"),
        (["run", "--runs", "py:train.py:step", "--", "true"], "__main__"),
        (["run", "--fail-on", "leaks", "--", "true"], "'leaks' is not a verdict"),
        (["run", "--format", "xml", "--", "true"], "json, junit"),
        (["run", "--simulate-gpu", "--sim-memory", "lots", "--", "true"], "'lots'"),
        (["run", "--sim-devices", "2", "--", "true"], "--simulate-gpu"),
        (["run", "--no-such-option", "--", "true"], "--no-such-option"),
        (["run", "--cupti", "maybe", "--", "true"], "--cupti"),
        (["run", "--output", "/dev/null/report", "--", "true"], "cannot write"),
        (["report", "missing"], "No such file"),
        (["report", "."], "holds no vramtrace trace"),
        (["report", "/bin/sh"], "is not a vramtrace trace"),
        (["report", "--between", "1", "x", "."], "not 'x'"),
        (["record", "--trace", "", "--", "true"], "--trace: its value is empty"),
        (["record", "--trace=", "--", "true"], "--trace"),
        (["record", "--trace", "-", "--", "true"], "takes a folder"),
        (["run", "--exempt", "", "--", "true"], "--exempt: its value is empty"),
        (["run", "--output", "--allow-no-gpu", "--", "true"], "missing before --allow-no-gpu"),
        (["mark", "--trace", ""], "its value is empty"),
        (["diff", "a", "b", "--output", "x.html"], "text or json"),
        (["frobnicate"], "frobnicate"),
        ([], "subcommand"),
    ],
)
def test_wrong_usage_gives_one_line_and_leaves_nothing(vramtrace, arguments, words):
    assert_one_line_error(vramtrace(*arguments), words)
    assert list(vramtrace.folder.iterdir()) == []


def test_a_trace_of_a_newer_format_is_refused(vramtrace):
    trace = vramtrace.run(CORNERS).trace
    [file] = trace.glob("*.vtrace")
    data = bytearray(file.read_bytes())
    assert data[:11] == b"\x09VRAMTRCE\x10\x01"
    data[10] = 2
    file.write_bytes(data)
    assert_one_line_error(vramtrace("report", trace), "format version 2")


def test_a_trace_of_format_version_1_opens_whole(vramtrace):
    """The four-byte sample, recorded on the simulator. Never record it again."""
    outcome = vramtrace.report(ROOT / "tests/traces/version-1")
    coverage = outcome.report["coverage"]
    assert (coverage["allocations"], coverage["frees"], coverage["gaps"]) == (11, 6, [])
    assert (outcome.run_names, outcome.verdicts) == (["frame"] * 5, [("leak", 20)])
    assert outcome.findings[0]["site"] == {
        "function": "new_counter",
        "file": "corners.cpp",
        "line": 19,
    }


def test_a_missing_file_is_a_gap(vramtrace):
    trace = vramtrace.run("sh", "-c", f"'{CORNERS}'; '{PROGRAMS}/marks_in_c'").trace
    min(trace.glob("*.vtrace")).unlink()
    assert vramtrace.report(trace).gaps == ["damaged-trace"]


def test_an_existing_trace_is_never_overwritten(vramtrace):
    trace = vramtrace.run(CORNERS).trace
    before = {file: file.read_bytes() for file in trace.iterdir()}
    record = ["record", *DEVICE, "--trace", trace]

    assert_one_line_error(vramtrace(*record, "--", CORNERS), "--append")
    assert_one_line_error(vramtrace("report", trace, "--output", min(before)), "overwrite")
    assert vramtrace(*record, "--append", "--", CORNERS).returncode == 0
    vramtrace.preloaded(CORNERS, VRAMTRACE_DIR=trace)

    assert {file: file.read_bytes() for file in before} == before
    assert vramtrace.report(trace).verdicts == [("leak", 3 * 80)]


def test_an_output_never_replaces_an_input(vramtrace):
    trace = vramtrace.run(CORNERS).trace
    vramtrace("pack", trace, "--output", "main.vtpack")
    vramtrace.write("vram.supp", "leak:*")
    vramtrace.write("train.sh", "true")
    vramtrace.write("train.py", "pass")
    shutil.copy(CORNERS, vramtrace.folder / "a.out")
    (vramtrace.folder / "link").symlink_to("vram.supp")
    (vramtrace.folder / "inside").symlink_to(min(trace.iterdir()))
    before = {file: file.read_bytes() for file in vramtrace.folder.rglob("*.*")}
    for words in [
        ["report", trace, "--output", "./main.vtpack", "--baseline", "main.vtpack"],
        ["report", trace, "--suppressions", "vram.supp", "--output", "link"],
        ["report", trace, "--output", "inside"],
        ["run", "--baseline", "main.vtpack", "--output", "main.vtpack", "--", "true"],
        ["run", "--output", "train.sh", "--", "sh", "train.sh"],
        ["run", "--output", "train.py", "--", "python3", "-m", "train"],
        ["report", trace, "--output", "a.out"],
        ["hunt", "--output", "train.sh", "--", "true", "--config=train.sh"],
    ]:
        assert_one_line_error(vramtrace(*words), "overwrite")
    assert {file: file.read_bytes() for file in vramtrace.folder.rglob("*.*")} == before


def test_options_do_what_was_meant(vramtrace):
    trace = vramtrace.run(CORNERS).trace
    assert vramtrace("report", trace, "--output", "-").stdout.startswith("FAIL")
    assert vramtrace("run", *DEVICE, "--output", "-", CORNERS).stdout.count("LEAK") == 1
    home = vramtrace.folder / "home"
    for name, start in {
        "r.HTML": "<!doctype",
        "r.json": "{",
        "r.xml": "<?xml",
        "r": "FAIL",
    }.items():
        vramtrace("report", trace, f"--output=~/{name}", HOME=home)
        assert (home / name).read_text().startswith(start)
    vramtrace("report", trace, "--output", "text.json", "--format", "text")
    assert (vramtrace.folder / "text.json").read_text().startswith("FAIL")
    assert not any(vramtrace.folder.glob("[-~]"))
    assert_one_line_error(vramtrace("report", trace, "--between", 8, 2), "earlier boundary first")


def test_run_passes_a_signal_on_and_still_reports(vramtrace):
    script = f"'{CORNERS}'; exec sleep 60"
    command = [vramtrace.prefix / "bin/vramtrace", "run", *DEVICE, "sh", "-c", script]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=vramtrace.folder, **pipes) as process:
        process.stdout.readline()
        process.terminate()
        assert "LEAK" in process.communicate(timeout=30)[1]
    assert process.returncode == -signal.SIGTERM


@simulator_only
@needs_tool("protoc")
def test_stock_protoc_reads_a_trace(vramtrace):
    trace = vramtrace.run(CORNERS).trace
    schema = vramtrace.prefix / "share/vramtrace"

    def decode(message, pattern):
        [file] = trace.glob(pattern)
        command = ["protoc", f"-I{schema}", f"--decode=vramtrace.proto.{message}", "trace.proto"]
        return subprocess.check_output(command, input=file.read_bytes()).decode()

    text = decode("Trace", "*.vtrace")
    assert (text.count("allocation {"), text.count("free {")) == (
        1 + 41,
        21,
    )  # a context, then blocks
    assert not re.search(r"^ *\d+[: ]", text, re.MULTILINE), "a field is not in the schema"
    assert 'function: "new_counter"' in decode("Recording", "*.vtrecord")


def test_the_installed_tree_needs_only_glibc(prefix):
    binaries = [prefix / "bin/vramtrace", prefix / "lib/libvramtrace.so"]
    for binary in [*binaries, *prefix.glob("lib/vramtrace/simulator/*.so.*")]:
        needed = re.findall(r"(\S+) => (\S+)", execute("ldd", binary, LD_LIBRARY_PATH="").stdout)
        outside = {name.split(".")[0] for name, path in needed if str(prefix) not in path}
        assert outside <= {"libc", "libm", "libdl", "libpthread", "librt"}, binary


def test_the_tree_works_from_a_path_with_a_space(prefix, tmp_path):
    moved = Product(shutil.copytree(prefix, tmp_path / "my tools", symlinks=True), tmp_path)
    assert moved.run(CORNERS).verdicts == [("leak", 80)]
