"""From a flaky failure to the fewest tests that fail, and the command that runs them."""

import re
import sys

import pytest
from harness import execute, simulator_only

pytestmark = simulator_only
GPU = ["--simulate-gpu", "--sim-memory", "1GiB"]

# 960 MiB are free. The victim fits beside either polluter's block, but not beside both.
HELPERS = """
import gpu
kept = []
def keep(size): kept.append(gpu.Block(size))
def need_room():
    if not gpu.Block(500 << 20).address: raise MemoryError("out of memory")
"""
PYTEST = """
    import gpu, pytest
    from helpers import keep, need_room
    def test_victim(): need_room()
    @pytest.mark.parametrize("number", range({fillers}))
    def test_filler(number): keep(512) if number % 7 == 0 else gpu.Block(8)
    def test_first(): keep(250 << 20)
    def test_second(): keep(250 << 20)
"""
GOOGLETEST = """
    #include <gtest/gtest.h>
    void* kept[2];
    struct Filler : testing::TestWithParam<int> {};
    TEST_P(Filler, Works) { void* block; cudaMalloc(&block, 8); cudaFree(block); }
    INSTANTIATE_TEST_SUITE_P(Many, Filler, testing::Range(0, 40));
    TEST(Model, Victim) { void* big; ASSERT_EQ(cudaMalloc(&big, 500 << 20), 0); cudaFree(big); }
    TEST(Model, First) { cudaMalloc(&kept[0], 250 << 20); }
    TEST(Other, Second) { cudaMalloc(&kept[1], 250 << 20); }
"""


@pytest.fixture(autouse=True)
def helpers(vramtrace, gpu_module):
    vramtrace.write("helpers.py", HELPERS)


def pasted(vramtrace, result):
    assert result.returncode == 1, result.stdout + result.stderr
    [command] = re.findall(r"^Reproduce with: (.*)", result.stdout, re.M)
    again = execute("sh", "-c", command, cwd=vramtrace.folder, PYTEST_ADDOPTS="")
    assert again.returncode != 0
    return again.stdout + again.stderr


def test_hunt_reduces_a_shuffled_pytest_suite_to_three_tests(vramtrace, torch_python):
    vramtrace.write("test_suite.py", PYTEST.format(fillers=30))
    command = [torch_python, "-m", "pytest", "-q", "-p", "randomly", "test_suite.py"]
    result = vramtrace("hunt", *GPU, "--", *command)
    assert "FAILED test_suite.py::test_victim" in (output := pasted(vramtrace, result))
    assert "1 failed, 2 passed" in output


def test_hunt_reduces_a_shuffled_googletest_binary_to_three_tests(vramtrace):
    suite = vramtrace.compile("suite.cpp", GOOGLETEST, "-lgtest_main", "-lgtest")
    output = pasted(vramtrace, vramtrace("hunt", *GPU, "--", suite, "--gtest_shuffle"))
    assert "3 tests from 2 test suites ran" in output
    assert "[  FAILED  ] Model.Victim" in output


def test_two_polluters_among_a_thousand_take_few_attempts(vramtrace):
    vramtrace.write("test_suite.py", PYTEST.format(fillers=997))
    tests = [f"test_suite.py::test_{name}" for name in ("first", "filler", "second", "victim")]
    pytest_ = [sys.executable, "-m", "pytest", "-q"]
    trace = vramtrace.run(*pytest_, *tests, options=GPU[1:]).trace
    result = vramtrace("replay", trace, "--minimize", *GPU, "--", *pytest_)
    assert "1 failed, 2 passed" in pasted(vramtrace, result)
    assert 0 < result.stderr.count("vramtrace: replay") < 10


def test_unittest_is_replayed_in_order_and_a_fix_gives_status_0(vramtrace):
    source = """
        import unittest
        from helpers import keep, need_room
        class Suite(unittest.TestCase):
            def test_a_victim(self): need_room()
            def test_b_filler(self): pass
            def test_c_polluter(self): keep(500 << 20)
    """
    vramtrace.write("test_suite.py", source)
    unittest = [sys.executable, "-m", "unittest"]
    names = [f"test_suite.Suite.test_{each}" for each in ("c_polluter", "b_filler", "a_victim")]
    trace = vramtrace.run(*unittest, *names, options=GPU[1:]).trace
    assert "Ran 3 tests" in pasted(vramtrace, vramtrace("replay", trace, *GPU, "--", *unittest))
    assert "Ran 2 tests" in pasted(
        vramtrace, vramtrace("replay", trace, "--minimize", *GPU, "--", *unittest)
    )
    vramtrace.write("test_suite.py", source.replace("keep(500 << 20)", "pass"))
    for options in [], ["--minimize"]:
        result = vramtrace("replay", trace, *options, *GPU, "--", *unittest)
        assert (result.returncode, "Reproduce" in result.stdout) == (0, False)


def test_it_says_when_no_order_can_be_given(vramtrace, story):
    result = vramtrace("replay", story.trace, *GPU, "--", sys.executable, "story.py", "name")
    assert (result.returncode, "order" in result.stderr) == (2, True)
    assert vramtrace("replay", story.trace).returncode == 2


def test_hunt_goes_on_to_a_pass_and_explains_a_failed_assertion(vramtrace):
    source = """
        import pathlib
        from helpers import keep, kept
        def test_warms():
            if not pathlib.Path("attempted").exists():
                pathlib.Path("attempted").touch()
                keep(4096)
        def test_starts_empty(): assert not kept
    """
    vramtrace.write("test_suite.py", source)
    result = vramtrace("hunt", *GPU, "--", sys.executable, "-m", "pytest")
    assert "attempt 2 of 100 passed" in result.stderr
    assert (
        "test_starts_empty failed, inheriting 4 KiB from test_suite.py::test_warms" in result.stdout
    )
    assert "it passed, and inherited 0 bytes" in result.stdout


def test_the_command_keeps_odd_names_repeats_and_options(vramtrace):
    source = """
        import pytest
        from helpers import keep
        @pytest.mark.parametrize("setting", ["pad_token=0"])
        def test_keeps(setting): keep(64)
    """
    vramtrace.write("test_suite.py", source)
    pytest_ = [sys.executable, "-m", "pytest", "-q"]
    trace = vramtrace.run(*pytest_).trace
    options = [*GPU, "--fail-on", "none", "--max-run-peak", "10"]
    assert "over budget" in pasted(
        vramtrace, vramtrace("replay", trace, "--minimize", *options, "--", *pytest_)
    )
    result = vramtrace("replay", trace, "--test", "test_keeps", "--", *pytest_)
    assert (result.returncode, "did not fail" in result.stderr) == (2, True)

    suite = [
        vramtrace.compile("suite.cpp", GOOGLETEST, "-lgtest_main", "-lgtest"),
        "--gtest_repeat=2",
    ]
    trace = vramtrace.run(*suite, options=GPU[1:]).trace
    assert "FAILED  ] Model.Victim" in pasted(
        vramtrace, vramtrace("replay", trace, *GPU, "--", *suite)
    )
