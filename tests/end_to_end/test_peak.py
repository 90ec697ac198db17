"""What is live at the peak and at the end, by site."""

import json
import sys

import pytest
from harness import line_of

JOB = """
    import sys, vramtrace
    from gpu import Block
    weights = Block(5000)
    with vramtrace.run("small"):
        Block(700)
    with vramtrace.run("large"):
        inputs = [Block(100) for _ in range(3)]
        scratch = Block(int(sys.argv[1]))
        del inputs, scratch
        late = Block(40)
        del late
"""


def sites_of(part):
    assert sum(each["bytes"] for each in part["sites"]) == part["bytes"]
    return [(each["site"]["line"], each["bytes"], each["blocks"]) for each in part["sites"]]


@pytest.fixture
def job(vramtrace, gpu_module):
    return vramtrace.write("job.py", JOB)


def test_the_sites_add_up_to_the_peak_and_to_the_end(vramtrace, job):
    outcome = vramtrace.run(sys.executable, job, 900)
    weights, inputs, scratch = (
        line_of(job, f"{each} =") for each in ("weights", "inputs", "scratch")
    )
    peak = outcome.report["peak"]
    assert sites_of(peak) == [(weights, 5000, 1), (scratch, 900, 1), (inputs, 300, 3)]
    assert (peak["run"], peak["device"]) == ("large", 0)
    assert sites_of(outcome.report["end"]) == [(weights, 5000, 1)]
    assert f"at job.py:{weights}" in vramtrace("report", outcome.trace).stdout
    table = vramtrace("report", outcome.trace, "--peak").stdout
    assert f"3 blocks  job.py:{inputs}" in table


def test_one_test_has_a_peak_of_its_own(vramtrace, job):
    trace = vramtrace.run(sys.executable, job, 900).trace
    expected = [(line_of(job, "weights ="), 5000, 1), (line_of(job, "Block(700)"), 700, 1)]
    assert sites_of(vramtrace.report(trace, "--peak", "--test", "small").report["peak"]) == expected
    over = vramtrace.report(trace, "--max-run-peak", 5500).report["over_budget"]
    assert {each["run"]: each["peak"]["bytes"] for each in over} == {"small": 5700, "large": 6200}
    result = vramtrace("report", trace, "--test", "absent")
    assert (result.returncode, "no test or run has 'absent'" in result.stderr) == (2, True)


def test_diff_says_which_site_raised_the_peak(vramtrace, job):
    a, b = (vramtrace.run(sys.executable, job, size).trace for size in (900, 2000))
    [site] = json.loads(vramtrace("diff", a, b, "--format", "json").stdout)["peak_sites"]
    assert (site["site"]["line"], site["a_bytes"], site["b_bytes"]) == (
        line_of(job, "scratch ="),
        900,
        2000,
    )
    assert f"job.py:{line_of(job, 'scratch =')}" in vramtrace("diff", a, b).stdout


def test_it_is_pytorchs_own_peak_when_the_driver_does_the_pooling(vramtrace, torch_python):
    script = """
        import os
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "backend:cudaMallocAsync"
        import torch
        torch.nn.Linear(512, 512).cuda()(torch.empty(64, 512, device="cuda"))
        print(torch.cuda.max_memory_allocated())
    """
    outcome = vramtrace.run(torch_python, vramtrace.write("step.py", script))
    assert outcome.report["peak"]["bytes"] == int(outcome.stdout)


def test_it_is_pytorchs_own_peak_live_and_from_a_snapshot(vramtrace, torch_python):
    script = """
        import torch
        torch.cuda.memory._record_memory_history()
        model = torch.nn.Sequential(torch.nn.Linear(300, 700), torch.nn.Linear(700, 9)).cuda()
        for rows in 10, 2000, 50:
            model(torch.empty(rows, 300, device="cuda")).sum().backward()
        torch.cuda.memory._dump_snapshot("snapshot.pickle")
        print(torch.cuda.max_memory_allocated(), torch.cuda.memory_allocated())
    """
    live = vramtrace.run(torch_python, vramtrace.write("steps.py", script))
    peak, end = map(int, live.stdout.split())
    for report in live.report, vramtrace.report("snapshot.pickle").report:
        assert sum(size for _, size, _ in sites_of(report["peak"])) == peak
        assert sum(size for _, size, _ in sites_of(report["end"])) == end


# Each is forked from one process, as importing PyTorch takes longer than all of them.
CHURN = """
    import os, random, sys, torch
    for number, settings in enumerate(sys.argv[1:]):
        if os.fork() == 0:
            torch.cuda.memory._set_allocator_settings(settings)
            torch.cuda.memory._record_memory_history(context=None)
            random.seed(number)
            live = [None] * 40
            for step in range(1000):
                size = random.randrange(1 << random.choice((12, 22, 26)))
                live[step % 40] = torch.empty(size, dtype=torch.uint8, device="cuda")
                if step % 300 == 299: torch.cuda.empty_cache()
            torch.cuda.memory._dump_snapshot(f"{number}.pickle")
            print(torch.cuda.max_memory_allocated())
            sys.exit()
        os.wait()
"""


def test_a_snapshots_peak_counts_what_was_not_split_off_a_block(vramtrace, torch_python):
    settings = "expandable_segments:False", "max_split_size_mb:32", "expandable_segments:True"
    outcome = vramtrace.run(torch_python, vramtrace.write("churn.py", CHURN), *settings)
    peaks = [vramtrace.report(f"{each}.pickle").report["peak"]["bytes"] for each in range(3)]
    assert peaks == [int(each) for each in outcome.stdout.split()], outcome.stderr


def test_a_line_that_also_runs_backward_is_not_all_autograds(vramtrace, torch_python):
    script = """
        import torch
        weights = torch.ones(100, device="cuda", requires_grad=True); weights.sum().backward()
    """
    trace = vramtrace.run(torch_python, vramtrace.write("line.py", script)).trace
    table = vramtrace("report", trace, "--peak").stdout
    assert ("line.py:3" in table, "autograd thread" in table) == (True, False)
