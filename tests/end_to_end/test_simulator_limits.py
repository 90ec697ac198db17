"""The report says where the simulator was no GPU."""

from harness import PROGRAMS, line_of, need, simulator_only

pytestmark = simulator_only


def test_each_refused_call_is_named(vramtrace):
    outcome = vramtrace.run(PROGRAMS / "real_ways", "is_refused", runs="process")
    assert outcome.status == 0
    assert "refused cuTexObjectCreate, cudaImportExternalSemaphore." in outcome.notes


def test_a_static_runtime_is_told_how_to_be_built(vramtrace):
    outcome = vramtrace.run(need(PROGRAMS / "static_runtime", "nvcc"), options=["--allow-no-gpu"])
    [gap] = outcome.report["coverage"]["gaps"]
    assert outcome.status == 3
    assert "cannot run the static CUDA runtime: build with -cudart shared" in gap["message"]


def test_a_library_that_cannot_start_is_named(vramtrace, torch_python):
    script = "import torch; torch.nn.Conv1d(1, 1, 1).cuda()(torch.ones(1, 1, 1).cuda())"
    outcome = vramtrace.run(torch_python, "-c", script, runs="process")
    assert "The simulator cannot run libcudnn" in outcome.notes
    assert outcome.gaps == []


MASKS = """
    import torch
    KEPT = []

    def test_keeps():
        KEPT.append(torch.empty(100, device="cuda"))  # kept

    def test_masks():
        freed = [torch.full((128,), 2.0).cuda() for _ in range(32)]
        del freed
        values = torch.zeros(4).cuda()
        values[values > 0]
"""


def test_a_size_from_a_kernel_that_never_ran_is_called_that(vramtrace, torch_python):
    tests = vramtrace.write("test_masks.py", MASKS)
    outcome = vramtrace.run(torch_python, "-m", "pytest", tests, options=["--sim-memory=1GiB"])
    [failure] = outcome.report["out_of_memory"]
    assert failure["size_is_suspect"]
    assert not any(finding["caused_out_of_memory"] for finding in outcome.findings)
    text = vramtrace("report", outcome.trace).stdout
    assert f" at test_masks.py:{line_of(tests, '# kept')}," in text.splitlines()[0]
    assert "may come from a kernel that did not run" in text
    assert "too large by itself" not in text


def test_so_is_one_that_fitted_and_it_does_not_head_the_report(vramtrace, torch_python):
    kept = MASKS.replace("values[values > 0]", "KEPT.append(values.nonzero())  # invented")
    tests = vramtrace.write("test_masks.py", kept)
    outcome = vramtrace.run(torch_python, "-m", "pytest", tests)
    assert (
        f"test_masks.py:{line_of(tests, '# invented')} made may come from a kernel" in outcome.notes
    )
    lines = [finding["site"]["line"] for finding in outcome.findings if finding["fails"]]
    assert lines == [line_of(tests, "# kept"), line_of(tests, "# invented")]


def test_reading_a_float_excuses_no_real_failure(vramtrace, torch_python):
    script = """
        import torch
        loss, kept = torch.ones(1).cuda(), []
        while True:
            loss + 1, loss.item()
            kept.append(torch.empty(300 << 20, device="cuda"))
    """
    outcome = vramtrace.run(torch_python, vramtrace.write("s.py", script))
    [failure] = outcome.report["out_of_memory"]
    assert (failure["size_is_suspect"], failure["conclusion"]) == (False, "leftovers")


def test_new_code_explains_the_memory_that_it_takes(vramtrace):
    outcome = vramtrace.run(PROGRAMS / "api_cases", "loads_new_modules_slowly")
    assert outcome.report["devices"][0]["measurement"]["unexplained_bytes"] > 256 << 20
    assert (outcome.status, outcome.report["warnings"]) == (0, [])
