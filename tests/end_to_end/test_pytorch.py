"""The real CUDA build of PyTorch on the simulator. PyTorch's own counters are the oracle."""

import json
import re

import pytest
from harness import ON_HARDWARE, ROOT, SOURCES, line_of

BENCHMARK = ROOT / "samples/opacus_benchmark/benchmark.py"
RUNS = "py:__main__:run_layer_benchmark"


def assert_matches_pytorch(outcome, figures):
    """cuBLAS also allocates for itself, outside PyTorch's count, and never frees that."""
    assert outcome.gaps == []
    of_cublas = 0
    for run, pytorch in zip(outcome.report["runs"], figures, strict=True):
        [device] = run["devices"]
        assert device["pooled_bytes"] == pytorch["allocated"]
        assert of_cublas <= run["peak_bytes"] - pytorch["peak"] <= device["direct_bytes"]
        of_cublas = device["direct_bytes"]


def handles_in(outcome):
    memory = [each for each in outcome.findings if each["kind"] != "object"]
    return [each for each in memory if re.match("cuBLAS handle", each["cause"] or "")]


def test_the_opacus_benchmark_is_explained(vramtrace, torch_python):
    assert "vramtrace" not in BENCHMARK.read_text()
    outcome = vramtrace.run(torch_python, BENCHMARK, "--results", "figures.json", runs=RUNS)
    assert outcome.status == 0, outcome.stderr
    vramtrace.keep(outcome, "opacus")
    figures = json.loads((vramtrace.folder / "figures.json").read_text())
    assert len(figures) == 100
    assert_matches_pytorch(outcome, figures)
    assert {finding["verdict"] for finding in outcome.findings} == {"one-time"}
    if ON_HARDWARE:  # the workspace's size depends on the GPU
        assert any("cuBLAS workspace" in (finding["cause"] or "") for finding in outcome.findings)
        return
    tensors = [each for each in outcome.findings if each not in handles_in(outcome)]
    assert sum(each["bytes"] for each in tensors) == figures[-1]["allocated"]

    forward = line_of(BENCHMARK, "return self.module(")
    backward = line_of(BENCHMARK, "loss.backward()")
    text = vramtrace("report", outcome.trace).stdout
    assert re.sub(r"\S*benchmark\.py", "benchmark.py", text).startswith(f"""\
PASS  nothing grows over 100 runs of run_layer_benchmark

ONE-TIME  16.25 MiB in 2 blocks on GPU 0, made in run 1, flat since
  cuBLAS workspace, one per thread and stream
    8.125 MiB  benchmark.py:{forward}  forward_only
    8.125 MiB  benchmark.py:{backward}  forward_backward (autograd thread)
  PyTorch's C++ side holds it, so del, gc.collect() and empty_cache() cannot free it.
  To return to zero, call torch._C._cuda_clearCublasWorkspaces() between runs.
""")
    assert "cuBLASLt workspace" in text
    assert "CUDA driver, PyTorch pool, Python stacks; no gaps. The GPU was simulated." in text
    assert vramtrace("report", outcome.trace, "--fail-on", "one-time").returncode == 1


def test_the_cure_works(vramtrace, torch_python):
    command = [torch_python, BENCHMARK, "--runs", 10, "--clear-workspaces"]
    outcome = vramtrace.run(*command, runs=RUNS, options=["--fail-on", "one-time"])
    assert outcome.stdout.startswith("0 bytes are still allocated")
    assert (outcome.status, outcome.gaps) == (0, [])


def test_several_threads(vramtrace, torch_python):
    script = SOURCES / "torch_threads.py"
    outcome = vramtrace.run(torch_python, script, runs="py:__main__:step")
    pytorch = json.loads(outcome.stdout)
    assert_matches_pytorch(outcome, pytorch["runs"])
    of_handles = sum(each["blocks"] for each in handles_in(outcome))
    assert outcome.counts[0] - of_handles == pytorch["stats"]["allocation.all.allocated"]
    last = pytorch["runs"][-1]
    assert outcome.report["summary"]["pool_reserve_bytes"] == last["reserved"] - last["allocated"]

    # Two backward() calls share one autograd thread, and each gets its own model's gradient.
    found = {
        (each["verdict"], each["site"]["line"]): each
        for each in outcome.findings
        if not each["cause"]
    }
    assert found.pop(("one-time", line_of(script, "# wide")))["bytes"] == 64 * 1024 * 4
    assert found.pop(("one-time", line_of(script, "# narrow")))["bytes"] == 64 * 16 * 4
    assert found.pop(("leak", line_of(script, "# kept")))["blocks"] == 20
    assert found == {}


@pytest.mark.parametrize("setting", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_other_allocators(vramtrace, torch_python, setting):
    script = SOURCES / "torch_threads.py"
    outcome = vramtrace.run(
        torch_python, script, runs="py:__main__:step", PYTORCH_CUDA_ALLOC_CONF=setting
    )
    figures = json.loads(outcome.stdout)["runs"]
    runs = outcome.report["runs"]
    handles = handles_in(outcome)
    for run, pytorch in zip(runs, figures, strict=True):
        of_cublas = run["live_bytes_at_end"] - pytorch["allocated"]
        assert 0 <= of_cublas <= sum(each["bytes"] for each in handles)
        assert run["devices"][0]["pool_reserve_bytes"] == pytorch["reserved"] - pytorch["allocated"]
    assert of_cublas == sum(each["bytes"] for each in handles)
    failing = [each["site"]["line"] for each in outcome.findings if each["fails"]]
    assert (failing, outcome.gaps) == ([line_of(script, "# kept")], [])


def test_graphs_streams_and_pinned_memory_do_not_cry_wolf(vramtrace, torch_python):
    script = """
        import torch
        x = torch.ones(1024, device="cuda")

        def step():
            with torch.cuda.stream(torch.cuda.Stream()):
                y = torch.ones(1024).pin_memory().cuda(non_blocking=True)
            torch.cuda.Event().record()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                y = x * 2
            graph.replay()

        for _ in range(12):
            step()
    """
    outcome = vramtrace.run(torch_python, vramtrace.write("s.py", script), runs="py:__main__:step")
    assert (outcome.status, outcome.gaps) == (0, []), outcome.findings


def test_tensors_that_python_keeps_at_exit_only_warn(vramtrace, torch_python):
    script = """
        import torch
        model = torch.nn.Linear(8, 8).cuda()
        loss = model(torch.ones(2, 8).cuda()).sum()
        loss.backward()
    """
    outcome = vramtrace.run(torch_python, vramtrace.write("s.py", script), runs="process")
    assert outcome.status == 0
    assert outcome.findings


def test_torchscript_still_compiles_a_function_that_is_a_run(vramtrace, torch_python):
    script = """
        import torch
        def double(x): return torch.add(x, x)
        print(torch.jit.script(double)(torch.ones(1)).item())
    """
    outcome = vramtrace.run(
        torch_python, vramtrace.write("s.py", script), runs="py:__main__:double"
    )
    assert outcome.stdout == "2.0\n"
