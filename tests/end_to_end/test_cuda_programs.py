"""C and C++ programs on the simulator."""

import re
import shutil

import pytest
from harness import (
    BUILD,
    BUILT_IN,
    ON_HARDWARE,
    PROGRAMS,
    ROOT,
    SOURCES,
    execute,
    hardware_only,
    line_of,
    need,
    needs_tool,
    simulator_only,
)

CORNERS = BUILD / "samples/corners"
CORNERS_SOURCE = ROOT / "samples/four_byte_leak/corners.cpp"


def assert_names_the_four_byte_leak(outcome):
    assert outcome.status == 1
    [leak] = outcome.findings
    assert (leak["verdict"], leak["bytes"], leak["blocks"]) == ("leak", 80, 20)
    assert leak["site"] == {
        "function": "new_counter",
        "file": str(BUILT_IN / CORNERS_SOURCE.relative_to(ROOT)),
        "line": line_of(CORNERS_SOURCE, "// the leak"),
    }
    assert outcome.report["coverage"]["complete"]
    assert outcome.report["coverage"]["simulated"] != ON_HARDWARE


def test_four_byte_leak_under_run(vramtrace):
    outcome = vramtrace.run(CORNERS)
    assert_names_the_four_byte_leak(outcome)
    assert outcome.stdout == "searched 20 frames\n"


@hardware_only
def test_four_byte_leak_with_the_static_runtime(vramtrace):
    outcome = vramtrace.run(need(PROGRAMS / "static_corners", "nvcc"))
    vramtrace.keep(outcome, "static-runtime")
    assert_names_the_four_byte_leak(outcome)


def test_four_byte_leak_under_bare_preload(vramtrace):
    assert vramtrace.preloaded(CORNERS, VRAMTRACE_DIR="deep/trace").returncode == 0
    assert_names_the_four_byte_leak(vramtrace.report("deep/trace"))


@needs_tool("nm")
def test_inlined_frames_have_their_own_lines(vramtrace):
    assert "new_counter" not in execute("nm", CORNERS).stdout, "the sample is no longer inlined"
    stack = vramtrace.run(CORNERS).findings[0]["stack"]
    own = [(each["function"], each["line"]) for each in stack if each["module"] == str(CORNERS)]
    assert own[:3] == [
        ("new_counter", line_of(CORNERS_SOURCE, "// the leak")),
        ("find_corners", line_of(CORNERS_SOURCE, "new_counter(), sizeof")),
        ("main", line_of(CORNERS_SOURCE, "find_corners(kPixels)")),
    ]


@simulator_only
def test_a_leak_has_its_series_its_rate_and_its_deadline(vramtrace):
    outcome = vramtrace.run(CORNERS, options=["--sim-memory=64MiB"])
    [leak] = outcome.findings
    assert (leak["series"], leak["per_run"]) == (list(range(4, 84, 4)), 4)
    # The context takes 4 MiB, the image 2, the scores 8, and the counters' page 2.
    assert leak["runs_that_still_fit"] == pytest.approx((48 << 20) / 4, rel=0.05)
    text = vramtrace("report", outcome.trace).stdout
    assert "▁▂▂▂▃▃▃▄▄▅▅▅▆▆▆▇▇▇██  +4 bytes a run" in text
    assert re.search(r"Time +Peak +Left\n +1 .* ms +9.888 MiB +1.978 MiB  frame\n", text)


def test_too_few_runs_are_inconclusive(vramtrace):
    outcome = vramtrace.run(CORNERS, 2)
    assert (outcome.status, outcome.verdicts) == (3, [("undecided", 8)])


def test_record_saves_symbols_for_when_the_binary_is_gone(vramtrace):
    copy = shutil.copy(CORNERS, vramtrace.folder / "copy")
    trace = vramtrace.run(copy).trace
    copy.unlink()
    assert_names_the_four_byte_leak(vramtrace.report(trace))


def test_a_rebuilt_binary_never_gives_a_line(vramtrace):
    copy = shutil.copy(CORNERS, vramtrace.folder / "copy")
    vramtrace.preloaded(copy, VRAMTRACE_DIR="trace")
    shutil.copy(PROGRAMS / "routes", copy)
    outcome = vramtrace.report("trace")
    assert outcome.verdicts == [("leak", 80)]
    assert outcome.findings[0]["site"]["line"] == 0
    assert "rebuilt" in outcome.notes


@pytest.mark.parametrize(
    "route",
    [
        "linked-runtime",
        "linked-driver",
        "dlsym-runtime",
        "dlsym-default",
        "dlsym-next",
        "dlsym-driver",
        "old-resolver",
        "resolved-resolver",
    ],
)
def test_each_route_to_cuda_counts_once(vramtrace, route):
    outcome = vramtrace.run(PROGRAMS / "routes", route, runs="process")
    coverage = outcome.report["coverage"]
    assert (coverage["allocations"], coverage["frees"], coverage["gaps"]) == (2, 1, [])
    assert outcome.verdicts == [("left-behind", 100)]
    assert outcome.findings[0]["site"]["line"] == line_of(SOURCES / "routes.cpp", "// kept")


@simulator_only
def test_the_real_static_runtime_receives_our_hooks(vramtrace):
    outcome = vramtrace.run(need(PROGRAMS / "static_runtime", "nvcc"))
    assert dict(line.split(" ", 1) for line in outcome.stdout.splitlines()) == {
        "cuMemAlloc": str(vramtrace.tracer),
        "cuMemFree": str(vramtrace.tracer),
        "cuDeviceGetCount": str(vramtrace.simulator / "libcuda.so.1"),
    }


def test_the_header_works_in_c_and_does_nothing_untraced(vramtrace):
    program = PROGRAMS / "marks_in_c"
    assert vramtrace.untraced(program).returncode == 0
    outcome = vramtrace.run(program)
    assert outcome.verdicts == [("left-behind", 32)]
    assert outcome.findings[0]["runs"] == ["forgetful \x1b[2J"]
    text = vramtrace("report", outcome.trace).stdout
    assert "made by forgetful \\x1b[2J" in text


def test_between_diffs_two_boundaries(vramtrace):
    trace = vramtrace.run(CORNERS).trace
    outcome = vramtrace.report(trace, "--between", 2, 5)
    [change] = outcome.report["between"]["changes"]
    assert (change["added_bytes"], change["added_blocks"], change["removed_bytes"]) == (12, 3, 0)
    assert outcome.verdicts == [("leak", 12)]
    assert "+12 bytes in 3 blocks" in vramtrace("report", "--between", 2, 5, trace).stdout


STEPS = PROGRAMS / "steps"


@pytest.mark.parametrize(
    ("scenario", "verdicts"),
    [
        ("keeps_exports", [("leak", 10 * 2 << 20)]),
        ("keeps_duplicates", [("leak", 10 * 2 << 20)]),
        ("closes_exports", []),
        ("replaces_exports", []),
    ],
)
def test_an_exported_descriptor_keeps_its_memory(vramtrace, scenario, verdicts):
    outcome = vramtrace.run(STEPS, scenario)
    assert (outcome.verdicts, outcome.gaps) == (verdicts, [])


def test_names_that_differ_only_at_a_far_end_are_different_tests(vramtrace):
    outcome = vramtrace.run(STEPS, "has_long_names")
    assert (outcome.verdicts, len(set(outcome.run_names))) == ([("left-behind", 1000)], 6)
