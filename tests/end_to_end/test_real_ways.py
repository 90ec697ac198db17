"""Where a real GPU is awkward, or NVIDIA does not say what it does."""

import sys

import pytest
from harness import ON_HARDWARE, PROGRAMS, line_of, need, simulator_only

WAYS = PROGRAMS / "real_ways"
either_way = pytest.mark.parametrize("contrary", [0] if ON_HARDWARE else [0, 1])


def test_a_free_after_cuda_has_shut_down_counts(vramtrace):
    outcome = vramtrace.run(WAYS, "frees_all_but_one_late", runs="process")
    vramtrace.keep(outcome, "late-frees")
    assert (outcome.verdicts, outcome.gaps) == ([("left-behind", 1000)], [])
    assert ON_HARDWARE or outcome.stdout.split() == ["done", "4", "4", "4", "4"]


def test_so_does_one_through_the_real_static_runtime(vramtrace):
    program = need(PROGRAMS / "static_late_free", "nvcc")
    outcome = vramtrace.run(program, runs="process")
    assert outcome.stdout == vramtrace.untraced(program).stdout
    assert outcome.verdicts == [("left-behind", 1000)]


def test_a_late_free_of_what_a_reset_took_is_no_gap(vramtrace):
    outcome = vramtrace.run(WAYS, "resets_and_frees_late")
    assert (outcome.status, outcome.gaps) == (0, [])


@either_way
def test_cupti_does_not_excuse_a_leak_before_a_reset(vramtrace, contrary):
    outcome = vramtrace.run(
        WAYS, "leaks_before_a_reset", runs="process", VRAMTRACE_SIM_CONTRARY=contrary
    )
    vramtrace.keep(outcome, "reset")
    assert (outcome.verdicts, outcome.notes) == ([("left-behind", 1000)], "CUPTI was on.")


@either_way
def test_a_block_counts_once_however_many_contexts_map_it(vramtrace, contrary):
    outcome = vramtrace.run(
        WAYS, "shares_a_device_between_contexts", VRAMTRACE_SIM_CONTRARY=contrary
    )
    vramtrace.keep(outcome, "two-contexts")
    assert (outcome.verdicts, outcome.gaps, outcome.counts) == ([("leak", 6000)], [], (12, 6))
    assert outcome.notes == "CUPTI was on."


def test_cupti_stops_before_a_free_in_which_it_would_crash(vramtrace):
    outcome = vramtrace.run(WAYS, "frees_plain_blocks_in_stream_order")
    assert (outcome.stdout, outcome.verdicts, outcome.gaps) == ("done\n", [("leak", 6000)], [])
    assert (outcome.counts, "it would crash" in outcome.notes) == ((2418, 2412), True)


def test_so_it_does_in_a_process_that_borrows_from_a_pool(vramtrace):
    outcome = vramtrace.run(WAYS, "lends_a_pooled_block")
    assert (outcome.status, outcome.stdout, outcome.findings) == (0, "done\n" * 2, []), (
        outcome.stderr
    )
    assert "it would crash" in outcome.notes


def test_revoking_access_frees_nothing(vramtrace):
    outcome = vramtrace.run(WAYS, "revokes_access", runs="process")
    vramtrace.keep(outcome, "access")
    assert (outcome.findings, outcome.counts, outcome.notes) == ([], (2, 2), "CUPTI was on.")


@either_way
def test_an_unmapped_range_may_have_holes(vramtrace, contrary):
    outcome = vramtrace.run(WAYS, "unmaps_holes", runs="process", VRAMTRACE_SIM_CONTRARY=contrary)
    still_mapped = int(outcome.stdout.split()[0])
    assert ON_HARDWARE or still_mapped == (1 if contrary else 3)
    assert (outcome.left_behind, outcome.gaps) == (still_mapped * 2 << 20, [])


@either_way
def test_a_graph_is_replayed_along_its_edges_and_as_updated(vramtrace, contrary):
    outcome = vramtrace.run(WAYS, "updates_a_graph", VRAMTRACE_SIM_CONTRARY=contrary)
    vramtrace.keep(outcome, "graphs")
    assert (outcome.status, outcome.counts, outcome.notes) == (0, (18, 18), "CUPTI was on.")
    assert [run["peak_bytes"] for run in outcome.report["runs"]] == list(range(1000, 7000, 1000))


def test_connections_that_nccl_makes_at_first_use_pass(vramtrace):
    outcome = vramtrace.run(WAYS, "connects_lazily")
    [finding] = outcome.findings
    assert (outcome.status, finding["blocks"]) == (0, 4)
    assert "NCCL's connections" in finding["cause"]


@pytest.mark.parametrize("client", ["subscribes", "subscribes_by_dlsym", "never_subscribes"])
def test_a_later_client_gets_cupti_to_itself(vramtrace, client):
    profiler = need(PROGRAMS / "libprofiler.so", "CUPTI's headers")
    outcome = vramtrace.run(WAYS, "starts_a_profiler_later", profiler, client)
    assert outcome.stdout == "10 records\ndone\n", outcome.stderr
    assert (outcome.verdicts, outcome.gaps, outcome.counts) == ([("leak", 6000)], [], (11, 5))
    assert "the program began to use it for itself" in outcome.notes


HANDLES = """
    import ctypes, sys, vramtrace
    cublas = ctypes.CDLL("libcublas.so.13")
    for _ in range(10):
        with vramtrace.run("step"):
            handle = ctypes.c_void_p()
            assert cublas.cublasCreate_v2(ctypes.byref(handle)) == 0
            if sys.argv[1] == "tidy":
                cublas.cublasDestroy_v2(handle)
"""


def test_a_forgotten_cublas_handle_is_a_leak_at_the_users_line(vramtrace):
    script = vramtrace.write("handles.py", HANDLES)
    tidy, forgetful = (vramtrace.run(sys.executable, script, how) for how in ("tidy", "forgetful"))
    if "cannot open shared object" in tidy.stderr:
        pytest.skip("needs cuBLAS 13 on the loader's path")
    vramtrace.keep(forgetful, "cublas-handles")
    assert (tidy.status, forgetful.status) == (0, 1)
    [leak] = [each for each in forgetful.findings if each["fails"]]
    assert (leak["verdict"], leak["cause"]) == ("leak", "cuBLAS handle")
    assert leak["site"]["line"] == line_of(script, "cublasCreate")


@simulator_only
@pytest.mark.parametrize(
    ("contrary", "answers"),
    [
        (0, ["holes is refused, and leaves", "in the order of their"]),
        (1, ["holes is accepted, and removes", "in another order"]),
    ],
)
def test_doctor_finds_out_which_way_it_is(vramtrace, contrary, answers):
    result = vramtrace("doctor", "--simulate-gpu", VRAMTRACE_SIM_CONTRARY=contrary)
    assert result.returncode == 0, result.stdout
    assert [answer for answer in answers if answer not in result.stdout] == []
    assert result.stdout.count("CUDA returned 4  ok") >= 2
