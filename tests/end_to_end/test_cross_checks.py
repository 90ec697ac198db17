"""CUPTI as a second witness, the driver's own figures, and `doctor`."""

import re
import sys

import pytest
from harness import DEVICE, PROGRAMS, execute, simulator_only

CASES = PROGRAMS / "api_cases"
PLUGIN = PROGRAMS / "libdirect_plugin.so"


def counts(outcome):
    return outcome.report["coverage"]["allocations"], outcome.report["coverage"]["frees"]


def test_what_both_saw_counts_once(vramtrace):
    outcome = vramtrace.run(CASES, "churns")
    assert (outcome.status, counts(outcome), outcome.notes) == (0, (12000, 12000), "CUPTI was on.")
    assert "CUPTI" in outcome.report["coverage"]["sources"]
    assert sum(file.stat().st_size for file in outcome.trace.glob("*.vtrace")) < 20 * 24000


def test_what_only_cupti_saw_still_counts(vramtrace):
    outcome = vramtrace.run(CASES, "goes_round_the_hooks", PLUGIN)
    assert (outcome.verdicts, outcome.gaps, counts(outcome)) == ([("leak", 48)], [], (30, 24))
    assert [run["live_bytes_at_end"] for run in outcome.report["runs"]] == [8, 16, 24, 32, 40, 48]
    assert "The hooks missed 18 allocations and 12 frees" in outcome.notes


def test_records_that_were_never_delivered_are_a_gap(vramtrace):
    outcome = vramtrace.run(CASES, "goes_round_the_hooks_and_dies", PLUGIN)
    assert "lost-events" in outcome.gaps


@simulator_only
def test_a_capture_ends_with_its_stream(vramtrace):
    outcome = vramtrace.run(CASES, "abandons_a_capture")
    assert outcome.report["devices"][0]["measurement"] is not None


@pytest.mark.parametrize(
    "plugin", [PLUGIN, PROGRAMS / "libindirect_plugin.so"], ids=["own", "needed"]
)
def test_deep_binding_without_cupti_is_a_gap(vramtrace, plugin):
    outcome = vramtrace.run(CASES, "goes_round_the_hooks", plugin, options=["--cupti=off"])
    assert "deep-binding" in outcome.gaps


@pytest.mark.parametrize(
    "case", ["frees_in_stream_order_round_the_hooks", "does_so_once_cuda_is_up"]
)
def test_deep_binding_does_not_reach_cuptis_crash(vramtrace, case):
    outcome = vramtrace.run(CASES, case, PLUGIN)
    assert (outcome.stderr, outcome.gaps[0]) == ("", "deep-binding")
    assert "it would crash" in outcome.notes
    assert outcome.status == 3  # the frees went unseen, which is no proof of a leak


@simulator_only
def test_dropped_records_are_a_gap(vramtrace):
    outcome = vramtrace.run(CASES, "churns", VRAMTRACE_SIM_CUPTI="drop")
    assert (outcome.status, outcome.gaps, counts(outcome)) == (
        3,
        ["dropped-records"],
        (12000, 12000),
    )


@simulator_only
@pytest.mark.parametrize(
    ("case", "environment", "reason"),
    [
        ("churns", {"VRAMTRACE_CUPTI": "off"}, "switched off"),
        ("churns", {"VRAMTRACE_SIM_CUPTI": "fail"}, "failed to start, with error 15"),
        ("churns", {"VRAMTRACE_CUPTI_LIBRARY": "/no/libcupti.so"}, "not found"),
        ("churns", {"VRAMTRACE_CUPTI_LIBRARY": "libm.so.6"}, "has no cuptiGetVersion"),
        ("churns", {"CUDA_INJECTION64_PATH": "/opt/nsight.so"}, "another tool"),
        ("has_its_own_cupti", {}, "loaded it for itself"),
        ("forks_first", {"VRAMTRACE_CUPTI": "on"}, "forked child"),
    ],
)
def test_the_report_says_why_cupti_was_off(vramtrace, case, environment, reason):
    library = max(vramtrace.simulator.glob("cupti/*"))
    outcome = vramtrace.run(CASES, case, library, **environment)
    assert (outcome.status, outcome.stderr) == (0, "")
    assert re.match(f"CUPTI was off: .*{reason}", outcome.notes)
    assert reason in vramtrace("report", outcome.trace).stdout


def test_python_gets_cupti_only_when_asked(vramtrace):
    command = [sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"]
    assert "Python" in vramtrace.run(*command).notes
    assert vramtrace.run(*command, options=["--cupti=on"]).notes == "CUPTI was on."


def test_a_forked_child_never_calls_cupti(vramtrace):
    outcome = vramtrace.run(CASES, "forks_later")
    assert (outcome.status, outcome.stderr) == (0, "")


@simulator_only
def test_costly_queries_are_rare_and_never_during_capture(vramtrace):
    outcome = vramtrace.run(CASES, "counts_queries", options=["--sim-devices=2"])
    queries, flushes, during_capture, contexts = map(int, outcome.stdout.split())
    allowed = 1 + int(sum(run["seconds"] for run in outcome.report["runs"]))
    assert 1 <= queries <= allowed
    assert 1 <= flushes <= allowed
    assert (during_capture, contexts) == (0, 1)


@simulator_only
@pytest.mark.parametrize(
    ("nvml", "scope"), [({}, "process"), ({"VRAMTRACE_SIM_NVML": "blind"}, "device")]
)
def test_a_rest_that_keeps_rising_warns(vramtrace, nvml, scope):
    outcome = vramtrace.run(CASES, "grows_its_stack_limit", **nvml)
    [device] = outcome.report["devices"]
    assert (outcome.status, device["measurement"]["scope"]) == (0, scope)
    context, stack = 256 << 20, (8192 - 1024) * 221_184  # as docs/simulator.md gives them
    assert device["measurement"]["unexplained_bytes"] == context + stack
    [warning] = outcome.report["warnings"]
    assert ("device-wide" in warning) == (scope == "device")
    assert "WARNING  Unexplained memory on GPU 0" in vramtrace("report", outcome.trace).stdout


def test_doctor_agrees_on_every_path(vramtrace):
    result = vramtrace("doctor", *DEVICE)
    assert result.returncode == 0, result.stdout
    assert re.search(r"cuMemAlloc +8388608 +8388608 +8388608 +-?\d+  ok", result.stdout)
    assert len(re.findall(r"  ok\n", result.stdout)) >= 22 + 9
    assert re.search(r"traced, CUPTI on +\d+ ns", result.stdout)
    assert list(vramtrace.folder.iterdir()) == []


@simulator_only
def test_doctor_fails_when_something_is_lost(vramtrace):
    result = vramtrace("doctor", *DEVICE, VRAMTRACE_SIM_CUPTI="drop")
    assert (result.returncode, "CUPTI dropped" in result.stdout) == (1, True)


def test_doctor_without_cupti_is_inconclusive(vramtrace):
    result = vramtrace("doctor", *DEVICE, VRAMTRACE_CUPTI_LIBRARY="/no/libcupti.so")
    assert (result.returncode, "Not checked: CUPTI" in result.stdout) == (3, True)


def test_doctor_says_what_is_missing(vramtrace):
    if execute(sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')").returncode == 0:
        pytest.skip("needs a machine with no driver")
    result = vramtrace("doctor")
    assert (result.returncode, "libcuda.so.1" in result.stdout) == (3, True)
