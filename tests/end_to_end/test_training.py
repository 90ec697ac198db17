"""Verdicts on real PyTorch: healthy training passes, and known faults do not."""

import pytest
from harness import PROGRAMS, ROOT, SOURCES, execute, lacking, line_of

TRAIN = ROOT / "samples/kept_losses/train.py"


@pytest.fixture
def vision_python(torch_python):
    script = "import importlib.util as util; exit(not util.find_spec('torchvision'))"
    if execute(torch_python, "-c", script).returncode:
        lacking("torchvision")
    return torch_python


def test_a_real_model_trains_and_passes_on_one_screen(vramtrace, vision_python):
    outcome = vramtrace.run(vision_python, TRAIN, runs="py:__main__:train_step")
    assert (outcome.status, len(outcome.run_names)) == (0, 50), outcome.stderr
    assert len(vramtrace("report", outcome.trace).stdout.splitlines()) <= 40


@pytest.mark.parametrize("runs", ["py:__main__:train_step", None])
def test_keeping_each_loss_fails_at_its_line(vramtrace, vision_python, runs):
    outcome = vramtrace.run(vision_python, TRAIN, "--keep-losses", runs=runs)
    failing = [
        (each["verdict"], each["site"]["line"]) for each in outcome.findings if each["fails"]
    ]
    assert failing == [("leak", line_of(TRAIN, "cross_entropy"))]
    assert (outcome.status, len(outcome.run_names)) == (1, 50)
    assert outcome.findings[0]["holders"] == ["__main__.losses[0]"]


@pytest.mark.slow
def test_healthy_loops_pass_wherever_they_stop(vramtrace, torch_python):
    outcome = vramtrace.run(torch_python, SOURCES / "torch_loops.py", "healthy")
    assert len(set(outcome.run_names)) == 9 * 9, outcome.stderr
    grave = ("leak", "growing", "left-behind", "undecided")
    assert [
        (each["verdict"], each["runs"]) for each in outcome.findings if each["verdict"] in grave
    ] == []
    assert outcome.status == 0


def test_reported_faults_get_their_verdicts(vramtrace, torch_python):
    outcome = vramtrace.run(torch_python, SOURCES / "torch_loops.py", "faulty")
    assert {each["runs"][0]: each["verdict"] for each in outcome.findings} == {
        "stored_tracebacks": "leak",
        "output_stored_on_its_context": "leak",
        "concatenated_results": "growing",
        "cache_that_evicts": "bounded-cache",
        "estimators_awaiting_collection": "freed-late",
    }


def test_a_huge_cache_entry_is_left_behind_but_pinned_memory_is_not(vramtrace, torch_python):
    suite = """
        import functools, pytest, torch

        @functools.cache
        def plan(size):
            return torch.empty(size, dtype=torch.uint8, device="cuda")

        def test_large_transform():
            plan(3 << 30)

        @pytest.mark.parametrize("size", [1 << 10, 1 << 15, 1 << 20])
        def test_pinning(size):
            torch.empty(size, pin_memory=True)
    """
    outcome = vramtrace.run(torch_python, "-m", "pytest", vramtrace.write("test_plans.py", suite))
    [finding] = [each for each in outcome.findings if each["fails"]]
    assert (finding["verdict"], finding["bytes"]) == ("left-behind", 3 << 30)
    assert finding["runs"] == ["test_plans.py::test_large_transform"]


def test_forgotten_physical_memory_is_one_leak_across_ranks(vramtrace):
    script = 'RANK=0 "$0" keeps_physical_memory && RANK=1 "$0" keeps_physical_memory'
    outcome = vramtrace.run("sh", "-c", script, PROGRAMS / "api_cases")
    assert (outcome.verdicts, outcome.findings[0]["ranks"]) == ([("leak", 24 << 20)], [0, 1])


@pytest.mark.parametrize(
    ("result", "ending", "status"),
    [
        ("out.detach()", "torch.cat(results)", 0),
        ("out.detach().sum()", "torch.stack(results)", 0),
        ("out.detach()", "torch.cat(results), torch.cat(results[:2])", 0),
        ("out", "torch.cat(results)", 1),
        ("out.detach()", "torch.cat(results[:2])", 1),
        ("out.detach()", "torch.empty(25 * 32, 64, device='cuda')", 1),
        ("out.detach()", "for _ in range(9): net(half).relu()\n        torch.cat(results)", 1),
    ],
    ids=[
        "joined",
        "stacked",
        "one of two",
        "with graphs",
        "only two joined",
        "only as large",
        "after another loop",
    ],
)
def test_results_that_are_joined_were_collected(vramtrace, torch_python, result, ending, status):
    script = f"""
        import torch
        net, results = torch.nn.Linear(64, 64).cuda(), []
        for _ in range(25):
            half = torch.empty(16, 64, device="cuda")
            out = net(torch.cat([half, half])).relu()
            results.append({result})
        {ending}
    """
    outcome = vramtrace.run(torch_python, vramtrace.write("evaluate.py", script))
    assert outcome.status == status
    assert outcome.verdicts[0][0] == ("leak" if status else "freed-late")


def test_events_that_guard_pinned_memory_are_pytorchs_own(vramtrace, torch_python):
    suite = """
        import pytest, torch
        @pytest.mark.parametrize("count", range(1, 7))
        def test_copies(count):
            ones = torch.ones(16, device="cuda")
            copies = [ones.to("cpu", non_blocking=True) for _ in range(count)]
            torch.cuda.synchronize()
    """
    outcome = vramtrace.run(torch_python, "-m", "pytest", vramtrace.write("test_x.py", suite))
    assert (outcome.status, len(outcome.run_names)) == (0, 6)
