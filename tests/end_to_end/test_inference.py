"""Programs that mark no runs."""

import sys

import pytest
from harness import PROGRAMS, SOURCES, line_of

CASES = PROGRAMS / "api_cases"


def test_a_clean_loop_passes(vramtrace):
    outcome = vramtrace.run(CASES, "iterates_unmarked", 1)
    assert [run["inferred"] for run in outcome.report["runs"]] == [True] * 40
    assert {run["live_bytes_at_end"] for run in outcome.report["runs"]} == {1000}
    assert (outcome.status, outcome.findings) == (0, [])
    assert "40 inferred iterations" in vramtrace("report", outcome.trace).stdout


def test_a_forgotten_free_is_shown_beside_the_usual_one(vramtrace):
    outcome = vramtrace.run(CASES, "iterates_unmarked", 10)
    assert (len(outcome.run_names), outcome.verdicts) == (40, [("leak", 16)])
    usual = line_of(SOURCES / "api_cases.cpp", "// usually freed")
    assert [place["line"] for place in outcome.findings[0]["freed_at"]] == [usual]
    assert f"api_cases.cpp:{usual}" in vramtrace("report", outcome.trace).stdout


def test_a_loop_that_may_only_set_up_warns(vramtrace):
    outcome = vramtrace.run(CASES, "only_sets_up")
    assert (outcome.status, outcome.verdicts) == (0, [("freed-late", 1000)])


@pytest.mark.usefixtures("gpu_module")
def test_what_python_releases_at_exit_was_still_kept(vramtrace):
    script = "from gpu import Block\nkept = [Block(4) for _ in range(30)]"
    outcome = vramtrace.run(sys.executable, "-c", script)
    assert (len(outcome.run_names), outcome.verdicts) == (30, [("leak", 120)])


NETWORK = """
    import torch
    model = torch.nn.Sequential(*[torch.nn.Linear(8, 8) for _ in range(12)]).cuda()
    x = torch.ones(2, 8, device="cuda")
"""


def test_layers_are_not_iterations(vramtrace, torch_python):
    script = vramtrace.write("once.py", NETWORK + "    model(x).sum().backward()\n")
    outcome = vramtrace.run(torch_python, script)
    assert (outcome.status, outcome.gaps) == (3, ["no-runs"])


def test_a_longer_clean_loop_does_not_hide_a_leaking_one(vramtrace, torch_python):
    loops = """
    losses = []
    for _ in range(10):
        loss = model(x + 1).sum()
        loss.backward()
        losses.append(loss)
    for _ in range(100):
        model(x * 2).argmax()
    """
    outcome = vramtrace.run(torch_python, vramtrace.write("train.py", NETWORK + loops))
    assert len(outcome.run_names) == 110
    assert [(each["verdict"], each["blocks"]) for each in outcome.findings if each["fails"]] == [
        ("leak", 10)
    ]
