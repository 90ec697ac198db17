"""Every way to get and release memory, and the objects that hold it."""

import json

import pytest
from harness import PROGRAMS, SOURCES, line_of, need, simulator_only

CASES = PROGRAMS / "api_cases"


@simulator_only
@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("seed", range(10))
def test_random_programs_match_the_books_at_every_boundary(vramtrace, seed, threads):
    command = [PROGRAMS / "random_program", seed, threads]
    simulator = {"VRAMTRACE_SIM_SEED": seed, "VRAMTRACE_SIM_CONTRARY": seed % 2}
    outcome = vramtrace.run(*command, options=["--sim-devices=3"], **simulator)
    books = [json.loads(line) for line in outcome.stdout.splitlines()]
    runs, coverage = outcome.report["runs"], outcome.report["coverage"]
    assert len(books) == 10, outcome.stderr
    notes = [note for note in coverage["notes"] if "refused" not in note]
    assert (coverage["gaps"], notes) == ([], ["CUPTI was on."])
    for run, expected in zip(runs, books, strict=True):
        assert run["live_bytes_at_end"] == expected["live_bytes"]
        assert run["host_bytes_at_end"] == expected["host_bytes"]
        assert [device["direct_bytes"] for device in run["devices"]] == expected["devices"]
        if threads == 1:  # calls that overlap have no one order, and so no one peak
            assert run["peak_bytes"] == expected["peak_bytes"]
        assert run["objects_at_end"] == expected["objects"]
    assert coverage["allocations"] == books[-1]["allocations"] > 500
    assert coverage["frees"] == books[-1]["frees"]


@pytest.mark.parametrize("what", ["stream", "event", "module", "instantiated graph", "context"])
def test_an_object_that_piles_up_is_a_leak(vramtrace, what):
    outcome = vramtrace.run(CASES, "piles_up", what)
    [leak] = [each for each in outcome.findings if each["fails"]]
    assert (outcome.status, leak["verdict"], leak["kind"]) == (1, "leak", "object")
    assert (leak["object"], leak["blocks"]) == (what, 6)
    assert leak["site"]["line"] == line_of(SOURCES / "api_cases.cpp", f"// {what}")
    assert f"LEAK  6 {what}s" in vramtrace("report", outcome.trace).stdout


def test_different_modules_from_one_site_are_no_leak(vramtrace):
    outcome = vramtrace.run(CASES, "loads_new_modules")
    assert (outcome.status, outcome.findings) == (0, [])
    assert [run["objects_at_end"] for run in outcome.report["runs"]] == [2, 3, 4, 5, 6, 7]


def test_lazy_loading_passes_and_statics_are_counted_apart(vramtrace):
    outcome = vramtrace.run(need(PROGRAMS / "kernels", "nvcc"))
    vramtrace.keep(outcome, "variables")
    assert (outcome.status, outcome.findings) == (0, [])
    assert outcome.report["runs"][-1]["live_bytes_at_end"] == 0
    assert outcome.report["summary"]["static_bytes"] >= 3000


def test_objects_that_an_nvidia_library_makes_only_warn(vramtrace):
    outcome = vramtrace.run(CASES, "library_makes_streams", PROGRAMS / "libcufft.so")
    assert [(each["verdict"], each["fails"]) for each in outcome.findings] == [("leak", False)]
    assert outcome.status == 0


def test_host_memory_is_reported_apart(vramtrace):
    outcome = vramtrace.run(CASES, "leaks_pinned_memory")
    assert (outcome.verdicts, outcome.findings[0]["kind"]) == ([("leak", 600)], "host")
    last = outcome.report["runs"][-1]
    assert (last["live_bytes_at_end"], last["host_bytes_at_end"]) == (0, 600)


@simulator_only
def test_each_device_has_its_own_figures(vramtrace):
    outcome = vramtrace.run(CASES, "leaks_on_the_second_device", options=["--sim-devices=2"])
    assert (outcome.verdicts, outcome.findings[0]["device"]) == ([("leak", 24)], 1)
    figures = [(each["peak_bytes"], each["direct_bytes"]) for each in outcome.report["devices"]]
    assert figures == [(1000, 0), (24, 24)]


def test_a_reset_is_no_way_to_free(vramtrace):
    outcome = vramtrace.run(CASES, "resets_twice", runs="process")
    assert outcome.verdicts == [("left-behind", 1000), ("left-behind", 4)]


def test_borrowed_memory_counts_once(vramtrace):
    outcome = vramtrace.run(CASES, "borrows_memory")
    runs = outcome.report["runs"]
    assert [run["live_bytes_at_end"] for run in runs] == [5000] * 4
    assert [run["objects_at_end"] - runs[-1]["objects_at_end"] for run in runs] == [1, 1, 1, 0]
    assert (outcome.status, outcome.report["coverage"]["allocations"]) == (0, 1)


@simulator_only
def test_a_32_bit_call_is_a_named_gap(vramtrace):
    outcome = vramtrace.run(CASES, "calls_a_32_bit_function")
    assert (outcome.report["command_status"], outcome.gaps) == (0, ["unknown-abi"])
    assert "cuMemAlloc" in outcome.report["coverage"]["gaps"][0]["message"]


@simulator_only
def test_an_unknown_abi_and_missing_functions_are_named(vramtrace):
    driver = PROGRAMS / "libodd_driver.so"
    (vramtrace.folder / "libcuda.so.1").symlink_to(driver)
    result = vramtrace.preloaded(
        *["env", f"LD_LIBRARY_PATH=.:{vramtrace.simulator}", CASES, "uses_an_odd_driver", driver],
        VRAMTRACE_DIR="trace",
        VRAMTRACE_RUNS="process",
        VRAMTRACE_CUPTI="off",
    )
    assert result.returncode == 0, result.stderr
    outcome = vramtrace.report("trace")
    assert outcome.verdicts == [("left-behind", 4)]
    [gap] = outcome.report["coverage"]["gaps"]
    assert "cuMemAlloc for CUDA version 15000" in gap["message"]
    assert "no cuCtxGetDevice" in outcome.notes
    assert "no cuMemFree_v2" in outcome.notes
