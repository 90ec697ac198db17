"""--runs nvtx:GLOB, with NVIDIA's own headers and with PyTorch."""

import re

import pytest
from harness import BUILD, execute, lacking

FRAMEWORKS = BUILD / "tests/frameworks"
RANGES = FRAMEWORKS / "nvtx_ranges"
EVERY_FORM = [RANGES, "every_form", FRAMEWORKS / "libnvtx_plugin.so"]
TOOL = {"NVTX_INJECTION64_PATH": FRAMEWORKS / "libnvtx_tool.so"}
NAMES = [
    "run ascii",
    "run wide é€😀",
    "run attributes",
    "run started",
    "run started wide",
    "run started attributes",
    "run_function",
    "run registered wide",
    "run in a domain",
    "run from a plugin",
]


@pytest.mark.parametrize(
    "tool",
    [{}, TOOL, TOOL | {"TOOL_DECLINES": 1}, {"NVTX_INJECTION64_PATH": "/dev/null/missing.so"}],
    ids=["alone", "chained", "declined", "missing"],
)
def test_every_form_of_range_is_a_run_and_the_output_is_the_same(vramtrace, tool):
    plain = execute(*EVERY_FORM, LD_LIBRARY_PATH=vramtrace.simulator, **tool)
    assert ("tool: push run_function in library" in plain.stdout) == (tool == TOOL)

    outcome = vramtrace.run(*EVERY_FORM, runs="nvtx:run*", **tool)
    assert (outcome.status, outcome.gaps, outcome.stdout) == (0, [], plain.stdout)
    runs = [(run["name"], run["peak_bytes"]) for run in outcome.report["runs"]]
    assert runs == [(name, size) for size, name in enumerate(NAMES, 1)]


def test_ranges_of_one_pattern_are_repetitions_with_no_launcher(vramtrace):
    vramtrace.preloaded(RANGES, "steps", VRAMTRACE_DIR="trace", VRAMTRACE_RUNS="nvtx:step 1[0-9]")
    outcome = vramtrace.report("trace")
    assert outcome.run_names == [f"step {step}" for step in range(10, 20)]
    assert outcome.verdicts == [("leak", 40)]


def test_a_string_stays_registered_in_a_forked_child(vramtrace):
    outcome = vramtrace.run(RANGES, "registers_then_forks", runs="nvtx:run*")
    assert (outcome.status, outcome.run_names) == (0, ["run in a child"])


def test_an_extension_reaches_the_other_tool(vramtrace):
    command = [RANGES, "uses_an_extension"]
    if not execute(*command, LD_LIBRARY_PATH=vramtrace.simulator, **TOOL).stdout:
        lacking("NVTX's memory extension")
    assert vramtrace.run(*command, runs="nvtx:*", **TOOL).stdout == "tool: extension\n"
    assert vramtrace.run(*command, runs="nvtx:*").report["command_status"] == 0


def test_the_environment_is_not_changed(vramtrace):
    script = "env | grep -c NVTX_INJECTION"
    assert vramtrace.run("sh", "-c", script, runs="nvtx:*").stdout == "0\n"


def test_with_no_spec_ranges_are_ignored(vramtrace):
    outcome = vramtrace.run(RANGES, "steps", runs="process")
    assert len(outcome.run_names) == 1
    assert b"step 0" not in b"".join(path.read_bytes() for path in outcome.trace.glob("*.vtrace"))


def test_a_pattern_that_never_matches_leaves_some_names_in_the_trace(vramtrace):
    outcome = vramtrace.run(RANGES, "steps", runs="nvtx:epoch*")
    assert "unmatched-runs" in outcome.gaps
    [file] = outcome.trace.glob("*.vtrace")
    seen = re.findall(rb"seen-name..(step \d+)", file.read_bytes(), re.DOTALL)
    assert seen == [b"step %d" % step for step in range(20)]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("nvtx:", "expected nvtx:GLOB"),
        ("nvtx:step[0-9", "never closed"),
        ("nvtx:step[]", "never closed"),
        ("nvtx:step\\", "nothing follows"),
    ],
)
def test_a_bad_pattern_is_refused_in_one_line(vramtrace, spec, cause):
    result = vramtrace("run", "--runs", spec, "--", "true")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr


def test_pytorch_ranges(vramtrace, torch_python):
    source = """
        import torch
        kept = []
        for step in range(8):
            with torch.cuda.nvtx.range(f"step {step}"):
                with torch.cuda.nvtx.range("forward"):
                    kept.append(torch.empty(128, device="cuda"))
        torch.cuda.nvtx.range_end(torch.cuda.nvtx.range_start("step 8"))
    """
    outcome = vramtrace.run(torch_python, vramtrace.write("loop.py", source), runs="nvtx:step *")
    assert outcome.run_names == [f"step {step}" for step in range(9)]
    assert (outcome.verdicts, outcome.gaps) == ([("leak", 8 * 512)], [])
