"""A failure for want of memory is explained, and blamed on whoever caused it."""

import re
import sys

import pytest
from harness import BUILD, BUILT_IN, ROOT, line_of, simulator_only

pytestmark = simulator_only

MIB = 1 << 20
ONE_GIB = ["--sim-memory", "1GiB"]
SAMPLES = ROOT / "samples/out_of_memory"
SUITE = BUILD / "tests/frameworks/out_of_memory_suite"
PARTS = ["this_run", "earlier_runs", "baseline", "pool_free", "other_processes", "overhead", "free"]


def the_failure(outcome):
    [failure] = outcome.report["out_of_memory"]
    assert sum(failure[f"{part}_bytes"] for part in PARTS) == failure["total_bytes"] == 1024 * MIB
    assert min(failure[f"{part}_bytes"] for part in PARTS) >= 0
    assert outcome.report["result"] == "fail"
    return failure


def blamed(outcome):
    return [run for finding in outcome.findings if finding["fails"] for run in finding["runs"]]


def run_pytest(vramtrace, python, *arguments, **environment):
    command = [python, "-m", "pytest", "-p", "no:cacheprovider", *arguments]
    return vramtrace.run(*command, options=ONE_GIB, PYTHONDONTWRITEBYTECODE=1, **environment)


def copy_sample(vramtrace, name):
    return vramtrace.write(name, (SAMPLES / name).read_text())


@pytest.mark.parametrize("allocator", ["", "expandable_segments:True", "backend:cudaMallocAsync"])
def test_an_early_tests_tensor_is_blamed(vramtrace, torch_python, allocator):
    sample = copy_sample(vramtrace, "test_index.py")
    outcome = run_pytest(vramtrace, torch_python, sample.name, PYTORCH_CUDA_ALLOC_CONF=allocator)
    early, late = (f"test_index.py::TestCuda::test_{name}" for name in ("big_index", "reduction"))
    failure = the_failure(outcome)
    assert (failure["run"], failure["conclusion"]) == (late, "leftovers")
    assert (failure["this_run_bytes"], failure["earlier_runs_bytes"]) == (200 * MIB, 500 * MIB)
    assert failure["requested_bytes"] == 400 * MIB
    assert failure["reproduced_by"] == [early, late]
    assert blamed(outcome) == [early]
    if allocator:
        return

    [pytorchs_free] = set(re.findall(r"of which ([\d.]+) MiB is free", outcome.stdout))
    assert failure["free_bytes"] == float(pytorchs_free) * MIB
    text = vramtrace("report", outcome.trace).stdout
    assert text.startswith(f"FAIL  out of memory in {late} (test 3 of 3)\n  It asked for 400 MiB")
    assert "Without the leftovers it would have fitted." in text
    assert "held by      test_index.TestCuda.cached['x']" in text
    assert run_pytest(vramtrace, torch_python, late).status == 0


def test_fragmentation_names_the_block_that_pins_the_segment(vramtrace, torch_python):
    sample = copy_sample(vramtrace, "test_fragments.py")
    outcome = run_pytest(vramtrace, torch_python, sample.name)
    failure = the_failure(outcome)
    assert failure["conclusion"] == "fragmentation"
    assert failure["pool_free_bytes"] == failure["largest_gap_bytes"] == 500 * MIB
    assert "500.00 MiB is reserved by PyTorch but unallocated" in outcome.stdout
    [pin] = failure["pinned_by"]
    assert (pin["site"]["line"], pin["bytes"]) == (line_of(sample, "header = "), 100 * MIB)
    assert blamed(outcome) == []


HELPERS = """
    import pytest, torch
    KEPT = []
    def buffer(mebibytes):
        return torch.empty(mebibytes << 20, dtype=torch.uint8, device="cuda")
"""


def test_only_a_failure_for_want_of_memory_counts(vramtrace, torch_python):
    tests = """
    @pytest.fixture(scope="session")
    def table():
        return buffer(30)
    def test_uses_a_fixture(table):
        pass
    def test_expects_it():
        with pytest.raises(torch.OutOfMemoryError):
            buffer(2000)
    def test_fails_otherwise():
        test_expects_it()
        assert 1 == 2
    def test_makes_the_allocator_retry():
        buffer(600)
        buffer(700)
    @pytest.mark.xfail
    def test_is_known_to_fail():
        buffer(2000)
    def test_falls_back_and_fails_otherwise():
        try:
            buffer(2000)
        except torch.OutOfMemoryError:
            assert len(buffer(1)) == 0
    @pytest.fixture(scope="session")
    def other_table():
        return buffer(20)
    def test_uses_another(other_table):
        pass
    def test_too_large(table):
        try:
            buffer(2000)
        except RuntimeError as error:
            errors = [error]
        raise Exception("a group", errors)
    """
    vramtrace.write("test_it.py", HELPERS + tests)
    outcome = run_pytest(vramtrace, torch_python, "-p", "no:rerunfailures")  # it keeps tracebacks
    failure = the_failure(outcome)
    assert (failure["conclusion"], blamed(outcome)) == ("too-large", [])
    assert failure["earlier_runs"][0]["run"] == "test_it.py::test_uses_another"
    assert failure["baseline_bytes"] == failure["largest"][0]["bytes"] == 30 * MIB
    assert failure["reproduced_by"] == [failure["run"]] == ["test_it.py::test_too_large"]
    assert failure["findings"] == []
    assert "caused no failure" in outcome.notes


def test_garbage_that_took_the_room_fails(vramtrace, torch_python):
    tests = """
    import gc
    gc.disable()
    def test_makes_a_cycle():
        cycle = [buffer(600)]
        cycle.append(cycle)
    def test_victim():
        buffer(600)
    def test_collects():
        gc.collect()
    """
    vramtrace.write("test_it.py", HELPERS + tests)
    outcome = run_pytest(vramtrace, torch_python)
    [finding] = outcome.findings
    assert the_failure(outcome)["findings"] == [finding["id"]]
    assert (finding["verdict"], finding["fails"]) == ("freed-late", True)
    assert "garbage" in finding["holder_details"][0]["how"]
    assert vramtrace.report(outcome.trace, "--fail-on", "none").status == 0


def test_a_small_leftover_that_pins_a_capped_pool_fails(vramtrace, torch_python):
    script = """
    import vramtrace
    torch.cuda.set_per_process_memory_fraction(0.6)
    for step in range(5):
        with vramtrace.run("step"):
            if step == 0:
                buffer(600)
                KEPT.append(buffer(12))
            buffer(600 if step == 4 else 2)
    """
    script = vramtrace.write("job.py", HELPERS + script)
    outcome = vramtrace.run(torch_python, script, options=ONE_GIB)
    assert the_failure(outcome)["conclusion"] == "fragmentation"
    assert [(each["verdict"], each["fails"]) for each in outcome.findings] == [("one-time", True)]


@pytest.mark.parametrize("runs", [None, "py:__main__:step"])
def test_a_loop_that_leaks_until_it_dies(vramtrace, torch_python, runs):
    script = """
    def step(history):
        scratch = buffer(40)
        history.append(torch.empty(30 << 20, dtype=torch.uint8, device="cuda"))
    def main():
        history = []
        while True:
            step(history)
    main()
    """
    script = vramtrace.write("job.py", HELPERS + script)
    outcome = vramtrace.run(torch_python, script, runs=runs, options=ONE_GIB)
    failure = the_failure(outcome)
    assert failure["conclusion"] == "leftovers"
    assert 40 * MIB <= failure["this_run_bytes"] <= 70 * MIB
    assert (outcome.findings[0]["verdict"], outcome.findings[0]["holders"]) == (
        "leak",
        ["history[0]"],
    )
    assert len(outcome.findings) == 1 or not runs  # an inferred boundary can fall inside a step


def test_a_failed_tests_traceback_can_starve_the_next(vramtrace, torch_python):
    tests = """
    import gc
    gc.disable()
    def test_wrong():
        large = buffer(600)
        assert large.numel() == 1
    def test_next():
        buffer(600)
    """
    vramtrace.write("test_it.py", HELPERS + tests)
    findings = run_pytest(vramtrace, torch_python, "-p", "no:rerunfailures").findings
    [finding] = [each for each in findings if each["bytes"] == 600 * MIB]
    assert (finding["fails"], finding["holders"]) == (True, ["large"])
    assert re.match(
        "local of test_wrong.*kept by the traceback", finding["holder_details"][0]["how"]
    )


def test_a_cap_is_named_when_the_device_had_room(vramtrace, torch_python):
    script = """
    torch.cuda.set_per_process_memory_fraction(0.25)
    buffer(400)
    """
    script = vramtrace.write("job.py", HELPERS + script)
    failure = the_failure(vramtrace.run(torch_python, script, options=ONE_GIB))
    assert failure["conclusion"] == "limit"
    assert failure["free_bytes"] > failure["requested_bytes"] == 400 * MIB


def test_a_pools_idle_reserve_can_starve_a_direct_request(vramtrace, torch_python):
    script = """
    import ctypes
    buffer(700)
    block, size = ctypes.c_void_p(), ctypes.c_size_t(600 << 20)
    assert ctypes.CDLL("libcudart.so").cudaMalloc(ctypes.byref(block), size) == 0
    """
    outcome = vramtrace.run(
        torch_python, vramtrace.write("job.py", HELPERS + script), options=ONE_GIB
    )
    failure = the_failure(outcome)
    assert (failure["conclusion"], failure["pool_free_bytes"]) == ("fragmentation", 700 * MIB)
    assert "empty_cache()" in vramtrace("report", outcome.trace).stdout


@pytest.mark.parametrize(
    ("ending", "fatal"),
    [("pass", False), ("raise SystemExit(1)", True), ("os.kill(os.getpid(), 9)", True)],
)
def test_a_script_counts_only_if_it_dies(vramtrace, gpu_module, ending, fatal):
    script = f"import gpu, os\nkept = gpu.Block(1 << 20)\ngpu.Block(1 << 40)\n{ending}"
    outcome = vramtrace.run(sys.executable, "-c", script, options=ONE_GIB)
    assert [each["requested_bytes"] for each in outcome.report["out_of_memory"]] == [
        1 << 40
    ] * fatal


def test_unittest(vramtrace, gpu_module):
    tests = """
        import gpu, unittest
        class Case(unittest.TestCase):
            def test_a(self):
                Case.kept = gpu.Block(600 << 20)
            def test_b(self):
                self.assertTrue(gpu.Block(600 << 20).address)
            def test_c(self):
                gpu.Block(600 << 20)
    """
    vramtrace.write("test_it.py", tests)
    outcome = vramtrace.run(sys.executable, "-m", "unittest", options=ONE_GIB)
    assert the_failure(outcome)["reproduced_by"] == ["test_it.Case.test_a", "test_it.Case.test_b"]


def test_googletest_blames_the_early_test(vramtrace):
    sample = BUILD / "samples/index_test"
    outcome = vramtrace.run(sample, options=ONE_GIB)
    failure = the_failure(outcome)
    assert (failure["run"], failure["conclusion"]) == ("Reduction.Split", "leftovers")
    assert (failure["this_run_bytes"], failure["earlier_runs_bytes"]) == (200 * MIB, 500 * MIB)
    assert failure["site"]["file"] == str(BUILT_IN / "samples/out_of_memory/index_test.cpp")
    assert failure["site"]["line"] == line_of(SAMPLES / "index_test.cpp", "&result")
    assert blamed(outcome) == ["Index.Big"]
    again = vramtrace.run(
        sample, "--gtest_filter=" + ":".join(failure["reproduced_by"]), options=ONE_GIB
    )
    assert (len(again.run_names), the_failure(again)["run"]) == (2, "Reduction.Split")


@pytest.mark.parametrize(
    ("test", "conclusion"),
    [
        ("IsTooLarge", "too-large"),
        ("Aborts", "too-large"),
        ("ReturnsBeforeItFrees", "too-large"),
        ("ExpectsIt", None),
        ("Skips", None),
        ("RecoversAndFailsOtherwise", None),
    ],
)
def test_googletest_endings(vramtrace, test, conclusion):
    outcome = vramtrace.run(SUITE, f"--gtest_filter=Earlier.*:Later.{test}", options=ONE_GIB)
    assert not any(finding["caused_out_of_memory"] for finding in outcome.findings)
    assert blamed(outcome) == ["Earlier.KeepsLittle"]
    if conclusion:
        failure = the_failure(outcome)
        assert (failure["conclusion"], failure["reproduced_by"]) == (conclusion, [f"Later.{test}"])
    else:
        assert outcome.report["out_of_memory"] == []
