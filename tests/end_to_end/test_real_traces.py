"""What the hardware pack recorded on an H200. Each right result follows from its program."""

import pytest
from harness import ROOT

FOLDER = ROOT / "tests/traces/h200"
STEPS = 60
# What fails in each, with its bytes.
FAILURES = {
    "access": [],
    "cudnn-leaking": [("leak", STEPS * 4 * 8 * 30 * 30 * 4)],
    "cufft-healthy": [],
    "graphs": [],
    "jax-leaking": [("leak", STEPS * 4 << 16)],
    "jax-shapes": [],
    "late-frees": [("left-behind", 1000)],
    "nccl-healthy": [],
    "nccl-leaking": [("leak", STEPS * 4 << 16)],
    "numba-leaking": [("leak", STEPS * 8 << 16)],
    "one-answer": [],
    "opacus": [],
    "static-runtime": [("leak", 20 * 4)],
    "torch-shapes": [],
    "two-contexts": [("leak", 6 * 1000)],
}


@pytest.fixture
def report(vramtrace):
    return lambda name: vramtrace.report(FOLDER / f"{name}.vtpack")


@pytest.mark.parametrize(("name", "expected"), FAILURES.items())
def test_only_the_planted_faults_fail(report, name, expected):
    outcome = report(name)
    leaks = [each for each in outcome.findings if each["fails"] or each["verdict"] == "leak"]
    assert [(each["verdict"], each["bytes"]) for each in leaks] == expected
    assert (outcome.status, outcome.gaps, "hooks missed" in outcome.notes) == (
        bool(expected),
        [],
        False,
    )


@pytest.mark.parametrize("library", ["cudnn", "jax", "nccl", "numba"])
def test_the_list_is_the_only_holder(report, library):
    leak = report(f"{library}-leaking").findings[0]
    assert [each["name"] for each in leak["retainers"]] == ["kept"]


def test_forgotten_handles_are_a_leak(report):
    [leak] = [each for each in report("cublas-handles").findings if each["fails"]]
    assert (leak["verdict"], leak["cause"], leak["site"]["line"]) == ("leak", "cuBLAS handle", 7)


def test_the_workspaces_of_opacus_are_named(report, vramtrace):
    causes = [each["cause"] for each in report("opacus").findings]
    assert "cuBLAS workspace, one per thread and stream" in causes
    assert "; NVIDIA's libraries had" in vramtrace("report", FOLDER / "opacus.vtpack").stdout
