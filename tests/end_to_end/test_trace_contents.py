"""A trace gives away no secrets, and its text cannot take over a terminal."""

import json
import re
import subprocess
import sys

import pytest
from harness import BUILD, PROGRAMS, needs_tool, simulator_only

pytestmark = simulator_only

# A colour, a window title, a return, an 8-bit escape, a deletion and a right-to-left override.
ESCAPES = "\x1b[31m\x1b]0;title\x07\r\x9b2J\x7f\u202e"

HOARDER = """
    import gpu, os, vramtrace
    kept = {"environment": dict(os.environ)}
    for step in range(6):
        with vramtrace.run("step"):
            kept[step] = gpu.Block(100 << 20)
    with vramtrace.run("step"):
        kept["refused"] = gpu.Block(600 << 20)
        raise MemoryError("out of memory")
"""


@pytest.fixture
def hoarder(vramtrace, gpu_module):
    """Records a leak with holders, which ends in running out of memory."""
    script = vramtrace.write("hoarder.py", HOARDER)
    options = ["--sim-memory", "1GiB"]
    return lambda **settings: vramtrace.run(sys.executable, script, options=options, **settings)


def assert_harmless(text):
    assert re.findall("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text) == []


def test_a_trace_holds_only_the_stated_environment(vramtrace, hoarder):
    names = ["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "VRAMTRACE_TOKEN", "CUDA_HOME", "RANK"]
    secrets = {name: f"hunter2-{name}" for name in [*names, "PYTHONPATH", "LD_LIBRARY_PATH"]}
    secrets |= dict.fromkeys(("PMIX_RANK", "PYTEST_XDIST_WORKER"), "hunter2")
    secrets["SLURM_PROCID"] = "3"
    for outcome in hoarder(**secrets), vramtrace.run(BUILD / "samples/corners", **secrets):
        assert (outcome.verdicts[0][0], outcome.report["processes"][0]["rank"]) == ("leak", 3)
        for file in [*outcome.trace.iterdir(), outcome.trace.with_suffix(".json")]:
            assert not re.search(b"hunter2|GITHUB_TOKEN", file.read_bytes()), file


def poison(vramtrace, trace):
    """Adds escapes to every text of every record, but for those that tie the files together."""
    octal = "".join(f"\\{byte:03o}" for byte in ESCAPES.encode()).encode()
    field = re.compile(rb'^( *(?!files|build_id|uuid)\w+: ".*)"$', re.MULTILINE)

    def protoc(action, data):
        command = ["protoc", f"-I{vramtrace.prefix}/share/vramtrace", action, "trace.proto"]
        return subprocess.check_output(command, input=data)

    for file in trace.iterdir():
        message = "vramtrace.proto." + ("Trace" if file.suffix == ".vtrace" else "Recording")
        stopped = b"tracing stopped" in file.read_bytes()  # and so ends with unused room
        text = protoc(f"--decode={message}", file.read_bytes().removesuffix(bytes(8) * stopped))
        text = field.sub(lambda match: match[1] + octal + b'"', text)
        file.write_bytes(protoc(f"--encode={message}", text))


def report_bytes(vramtrace, *arguments):
    """Not in text mode, which would hide a carriage return."""
    result = subprocess.run([vramtrace.program, "report", *arguments], capture_output=True)
    return (result.stdout + result.stderr).decode()


@needs_tool("protoc")
@pytest.mark.parametrize("program", ["python", "native", "gaps"])
def test_no_text_of_a_trace_reaches_the_terminal_raw(vramtrace, hoarder, program):
    if program == "python":
        trace, parts = hoarder().trace, ["out of memory in", "held by", "made at"]
    elif program == "native":
        trace, parts = vramtrace.run(BUILD / "samples/corners").trace, ["made at", "called from"]
    else:
        options = ["--max-trace-size", "20k", "--cupti", "off"]
        trace = vramtrace.run(PROGRAMS / "host", "churns", runs="nvtx:x", options=options).trace
        parts = ["tracing stopped", "--runs nvtx", "was off"]
    poison(vramtrace, trace)

    text = report_bytes(vramtrace, trace)
    assert_harmless(text)
    for part in parts:
        assert re.search(part + r".*\\x1b\[31m", text), text
    assert_harmless(report_bytes(vramtrace, trace, "--between", "1", "2"))
    text = report_bytes(vramtrace, trace, "--format", "json")
    assert_harmless(text)
    assert ESCAPES in json.loads(text)["processes"][0]["host"]


def test_no_file_name_reaches_the_terminal_raw(vramtrace):
    damaged = f'echo nonsense >"$VRAMTRACE_DIR/{ESCAPES}.vtrace"'
    for result in [
        vramtrace("run", "sh", "-c", damaged),
        vramtrace("run", "sh", "-c", damaged + "; false"),
        vramtrace("report", ESCAPES),
        vramtrace.preloaded(PROGRAMS / "host", "throws", VRAMTRACE_DIR=f"/dev/null/{ESCAPES}"),
    ]:
        assert r"\x1b[31m" in result.stderr
        assert_harmless(result.stderr)
