"""pytest and unittest, with no change to the tests and nothing installed."""

import re
import sys

import pytest
from harness import execute, line_of, needs_tool

pytestmark = pytest.mark.usefixtures("gpu_module")

SUITE = """
    import gc
    import pytest
    from gpu import Block
    KEPT = []
    gc.set_threshold(10**8)  # the cycle goes in test_forgetful if that is later, or else at exit

    @pytest.fixture(scope="session")
    def model():
        return Block(1000)

    @pytest.fixture(scope="module")
    def data():
        yield Block(2000)

    @pytest.fixture
    def batch():
        return Block(3000)

    def test_tidy(model, data, batch):
        print("some output")

    @pytest.mark.parametrize("size", [1, 2, 3])
    def test_leaky_helper(model, size):
        KEPT.append(Block(size))

    def test_forgetful(batch):
        KEPT.append(Block(40))
        gc.collect()

    class TestClass:
        def setup_method(self):
            self.block = Block(5000)

        def teardown_method(self):
            del self.block

        def test_method(self, data):
            pass

    def test_cycle():
        cycle = [Block(500)]
        cycle.append(cycle)
"""
EXPECTED = [("leak", 6), ("left-behind", 40), ("freed-late", 500)]


@pytest.fixture
def run_pytest(vramtrace, torch_python):
    def run(*options, runs=None):
        command = [torch_python, "-m", "pytest", "-p", "no:cacheprovider", *options]
        return vramtrace.run(*command, runs=runs, PYTHONHASHSEED=0)

    return run


def test_each_pytest_test_is_a_run(vramtrace, run_pytest, torch_python):
    vramtrace.write("test_suite.py", SUITE)
    options = ["-s"]
    outcome = run_pytest(*options)
    assert [name.removeprefix("test_suite.py::") for name in outcome.run_names] == [
        "test_tidy",
        *[f"test_leaky_helper[{size}]" for size in (1, 2, 3)],
        "test_forgetful",
        "TestClass::test_method",
        "test_cycle",
    ]
    assert (outcome.status, outcome.verdicts) == (1, EXPECTED)
    assert outcome.findings[1]["runs"] == ["test_suite.py::test_forgetful"]

    untraced = vramtrace.untraced(torch_python, "-m", "pytest", "-p", "no:cacheprovider", *options)
    assert outcome.stdout.splitlines()[:-1] == untraced.stdout.splitlines()[:-1]  # but for the time


@pytest.mark.parametrize("orders", [5, pytest.param(20, marks=pytest.mark.slow)])
def test_shuffled_orders_give_the_same_findings(vramtrace, run_pytest, orders):
    vramtrace.write("test_suite.py", SUITE)
    outcomes = [run_pytest("-p", "randomly", f"--randomly-seed={seed}") for seed in range(orders)]
    assert len({tuple(outcome.run_names) for outcome in outcomes}) > orders * 3 / 4
    assert [outcome.verdicts for outcome in outcomes] == [EXPECTED] * orders
    assert len({tuple(each["id"] for each in outcome.findings) for outcome in outcomes}) == 1


def test_xdist_workers_give_one_report(vramtrace, run_pytest):
    vramtrace.write("test_suite.py", SUITE)
    outcome = run_pytest("-n", 2)
    assert len({run["pid"] for run in outcome.report["runs"]}) == 2
    assert (len(outcome.run_names), outcome.verdicts, outcome.gaps) == (7, EXPECTED, [])


def test_a_flaky_test_that_is_rerun_does_not_cry_wolf(vramtrace, run_pytest):
    suite = """
        from gpu import Block
        attempts = []

        def test_flaky():
            block = Block(100)
            attempts.append(1)
            assert len(attempts) == 2

        def test_next():
            pass
    """
    vramtrace.write("test_flaky.py", suite)
    outcome = run_pytest("--reruns", 3)
    assert [name.split("::")[1] for name in outcome.run_names] == ["test_flaky"] * 2 + ["test_next"]
    assert outcome.status == 0, outcome.findings


@pytest.mark.parametrize("order", [("fine", "expected"), ("expected", "fine")])
def test_an_expected_failure_is_judged_alike_in_either_order(vramtrace, run_pytest, order):
    suite = """
        import pytest
        from gpu import Block

        def test_fine():
            pass

        @pytest.mark.xfail
        def test_expected():
            block = Block(100)
            assert not block
    """
    vramtrace.write("test_x.py", suite)
    outcome = run_pytest(*[f"test_x.py::test_{name}" for name in order])
    assert (outcome.status, outcome.verdicts) == (0, [("freed-late", 100)])


def test_steps_inside_a_test_are_judged_too(vramtrace, run_pytest):
    suite = """
        from gpu import Block
        CACHE = []

        def step(history):
            history.append(Block(4))
            CACHE or CACHE.append(Block(100))

        def test_training():
            history = []
            for _ in range(6):
                step(history)
    """
    vramtrace.write("test_steps.py", suite)
    outcome = run_pytest(runs="py:test_steps:step")
    assert [run["parent"] for run in outcome.report["runs"]] == [None] + [1] * 6
    assert outcome.verdicts == [("leak", 24), ("left-behind", 100)]

    outcome = run_pytest(runs="py:test_steps:stop")
    assert "test_steps.py::test_training" in outcome.report["coverage"]["gaps"][0]["message"]


UNITTEST = """
    import unittest
    from gpu import Block
    KEPT = []

    class Shared(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            cls.model = Block(1000)

        def setUp(self):
            self.batch = Block(2000)

        def test_forgetful(self):
            KEPT.append(Block(40))

    class Tidy(Shared):
        def test_forgetful(self):
            pass

        def test_with_a_cycle(self):
            cycle = [Block(500)]
            cycle.append(cycle)

    if __name__ == "__main__":
        unittest.main()
"""


def test_each_unittest_test_is_a_run(vramtrace, each_python):
    vramtrace.write("cases.py", UNITTEST)
    outcome = vramtrace.run(each_python, "-m", "unittest", "cases")
    assert outcome.run_names == [
        "cases.Shared.test_forgetful",
        "cases.Tidy.test_forgetful",
        "cases.Tidy.test_with_a_cycle",
    ]
    assert outcome.verdicts == [("left-behind", 40), ("freed-late", 500)]
    assert re.fullmatch(r"\.\.\.\n-+\nRan 3 tests in .*\n\nOK\n", outcome.stderr)


def test_unittest_cases_under_pytest_are_one_run_each(vramtrace, run_pytest):
    vramtrace.write("test_cases.py", UNITTEST)
    outcome = run_pytest()
    assert len(outcome.run_names) == 3
    assert [each["bytes"] for each in outcome.findings if each["fails"]] == [40]


@needs_tool("ctest")
def test_python_tests_under_ctest(vramtrace):
    vramtrace.write("cases.py", UNITTEST)
    tests = [f'add_test({name} "{sys.executable}" cases.py {name})' for name in ("Shared", "Tidy")]
    vramtrace.write("CTestTestfile.cmake", "\n".join(tests))
    assert execute("ctest", "-N", cwd=vramtrace.folder).returncode == 0
    outcome = vramtrace.run("ctest")
    assert len(outcome.run_names) == 3
    assert outcome.verdicts == [("left-behind", 40), ("freed-late", 500)]


def test_ids_depend_on_neither_the_collector_nor_what_other_tests_left(vramtrace, run_pytest):
    suite = """
        import gc
        from gpu import Block
        kept, shared = [], []

        def test_litters():
            cycle = [Block(16)]
            cycle.append(cycle)
            shared.append(Block(32))

        def test_keeps():
            gc.collect()
            shared.clear()
            kept.append(Block(100))
            kept.append(Block(200))
    """
    vramtrace.write("test_ids.py", suite)
    tests = ["test_ids.py::test_litters", "test_ids.py::test_keeps"]
    first, second = (
        {each["bytes"]: each["id"] for each in run_pytest(*order).findings if each["bytes"] >= 100}
        for order in (tests, tests[::-1])
    )
    assert (sorted(first), first) == ([100, 200], second)


def test_a_late_test_has_its_frees_lines_and_no_frames_of_pytests_insides(vramtrace, gpu_module):
    suite = """
        import pytest
        from gpu import Block
        kept = []

        @pytest.mark.parametrize("case", range(600))
        def test_early(case):
            Block(8)

        @pytest.mark.parametrize("is_kept", [False, True])
        def test_late(is_kept):
            block = Block(100)
            kept.extend([block] * is_kept)
            del block  # frees
    """
    script = vramtrace.write("test_suite.py", suite)
    outcome = vramtrace.run(sys.executable, "-m", "pytest", "-p", "no:randomly", script)
    [finding] = outcome.findings
    assert [each["line"] for each in finding["freed_at"]] == [line_of(script, "# frees")]
    assert finding["stack"][-1]["function"] == "pytest_pyfunc_call"
