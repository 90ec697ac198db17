"""The text report fits one screen, and says how to see the rest."""

import re
import shlex
import sys

import pytest
from harness import simulator_only

LONG = "test_" + "with_a_long_name_" * 20


@pytest.fixture
def many_leaks(vramtrace, gpu_module):
    script = "import vramtrace\nfrom gpu import Block\n"
    for number in range(1, 31):
        script += f"with vramtrace.run('{LONG}{number}_'): kept_{number} = Block({number})\n"
    return vramtrace.run(sys.executable, vramtrace.write("many.py", script))


def test_a_failure_has_the_gravest_causes_and_the_command_for_the_rest(vramtrace, many_leaks):
    text = vramtrace("report", many_leaks.trace).stdout
    lines = text.splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines[:-1])) <= 160
    assert ("kept_30" in text, "kept_1 " in text) == (True, False)
    more = shlex.split(lines[-1].removeprefix("More: vramtrace"), comments=True)
    assert len(set(re.findall(r"held by +__main__.kept_\d+", vramtrace(*more).stdout))) == 30


@pytest.mark.usefixtures("gpu_module")
def test_failed_tests_do_not_crowd_out_the_leak_and_its_cure(vramtrace):
    suite = f"""
        import gpu, pytest
        kept = []
        @pytest.mark.parametrize("case", range(6))
        def test_keeps(case):
            kept.append(gpu.Block(8))
        @pytest.mark.parametrize("case", range(3))
        def {LONG * 12}(case):
            raise ValueError
    """
    outcome = vramtrace.run(sys.executable, "-m", "pytest", vramtrace.write("test_x.py", suite))
    text = vramtrace("report", outcome.trace).stdout
    assert ("Remove the entries from test_x.kept" in text, "FAILED  3 tests" in text) == (
        True,
        True,
    )
    assert len(text.splitlines()) <= 40


def test_one_finding_or_test_can_be_asked_for(vramtrace, many_leaks):
    [finding] = [each for each in many_leaks.findings if each["bytes"] == 7]
    for option in ["--finding", finding["id"][:6]], ["--test", "name_7_"]:
        result = vramtrace("report", many_leaks.trace, *option)
        assert (result.returncode, re.findall(r"held by +(\S+)", result.stdout)) == (
            1,
            ["__main__.kept_7.address"],
        )
    assert vramtrace("report", many_leaks.trace, "--finding", "xyz").returncode == 2


@pytest.mark.usefixtures("gpu_module")
def test_a_pass_has_at_most_twenty_lines(vramtrace):
    script = "import vramtrace\nfrom gpu import Block\n"
    script += "for _ in range(9):\n with vramtrace.run('step'):\n"
    script += "".join(f"  last_{number} = Block({number})\n" for number in range(1, 60))
    outcome = vramtrace.run(sys.executable, vramtrace.write("healthy.py", script))
    assert (outcome.status, len(outcome.findings)) == (0, 59)
    assert len(vramtrace("report", outcome.trace).stdout.splitlines()) <= 20


@simulator_only
def test_a_failed_test_is_marked_and_running_out_is_never_a_pass(vramtrace):
    source = """
        #include <gtest/gtest.h>
        TEST(Model, Asserts) { FAIL(); }
        TEST(Model, Fits) { void* block; cudaMalloc(&block, 8); cudaFree(block); }
        TEST(Model, IsHuge) { void* block; ASSERT_EQ(cudaMalloc(&block, 1L << 40), cudaSuccess); }
    """
    outcome = vramtrace.run(vramtrace.compile("suite.cpp", source, "-lgtest_main", "-lgtest"))
    assert [run["failed"] for run in outcome.report["runs"]] == [True, False, True]
    text = vramtrace("report", outcome.trace, "--fail-on", "none").stdout
    assert text.startswith("OUT OF MEMORY  in Model.IsHuge")
    assert "FAILED  Model.Asserts" in text
