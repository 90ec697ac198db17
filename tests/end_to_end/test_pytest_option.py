"""`pytest --vramtrace`."""

import sys

import pytest
from harness import DEVICE, execute

SUITE = """
    import gpu
    KEPT = []
    def test_tidy():
        gpu.Block(10)
    def test_keeps():
        KEPT.append(gpu.Block(1000))
    def test_leaves_garbage():
        cycle = [gpu.Block(20)]
        cycle.append(cycle)
"""


@pytest.fixture
def run_python(vramtrace, gpu_module):
    vramtrace.write("test_it.py", SUITE)
    path = vramtrace.prefix / "lib/vramtrace/python"
    return lambda *words: execute(sys.executable, *words, cwd=vramtrace.folder, PYTHONPATH=path)


@pytest.fixture
def run_pytest(run_python):
    device = f"--vramtrace-record={' '.join(DEVICE)}"
    strict = "-W", "error", "-p", "no:benchmark"  # which warns of xdist
    return lambda *words: run_python("-m", "pytest", *strict, "--vramtrace", device, *words)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_finding_is_in_the_summary_and_fails_pytest(run_pytest, workers):
    result = run_pytest(f"-n{workers}")
    assert result.returncode == 1, result.stderr
    assert result.stdout.count("test session starts") == 1
    summary = result.stdout.partition("= vramtrace: failed =")[2]
    assert "made by test_it.py::test_keeps" in summary
    assert "no gaps" in summary
    assert "3 passed" in summary.splitlines()[-1]


def test_a_clean_suite_passes_and_its_trace_can_be_read_again(vramtrace, run_pytest):
    result = run_pytest("-k", "not keeps")
    assert (result.returncode, "= vramtrace: passed =" in result.stdout) == (0, True), result.stdout
    [trace] = vramtrace.folder.glob("vramtrace-*")
    assert vramtrace.report(trace).status == 0


def test_the_reports_options_are_passed_on(run_pytest):
    assert run_pytest("--vramtrace-report=--fail-on none").returncode == 0
    result = run_pytest("--vramtrace-report=--fail-on laek")
    assert (result.returncode, result.stdout, "laek" in result.stderr) == (4, "", True)
    result = run_pytest("--vramtrace-report='")
    assert (result.returncode, "No closing quotation" in result.stderr) == (4, True)


def test_a_program_that_calls_pytest_is_not_restarted(run_python):
    result = run_python("-c", "import pytest; print(int(pytest.main(['--vramtrace'])))")
    assert (result.stdout, "vramtrace run" in result.stderr) == ("4\n", True)


def test_without_the_option_nothing_is_traced(vramtrace, run_python):
    vramtrace.write("test_it.py", "def test_it(): pass")
    assert run_python("-m", "pytest").returncode == 0
    assert not list(vramtrace.folder.glob("vramtrace-*"))


@pytest.mark.parametrize("when", ["", "atexit.register"])
def test_what_only_the_launcher_knows_counts(vramtrace, run_pytest, when):
    suite = f"""
        import atexit, gpu, os, subprocess, sys
        def start_child():
            lost = os.environ | {{"VRAMTRACE_DIR": "/dev/null/trace"}}
            subprocess.run([sys.executable, "-c", "import gpu; gpu.Block(8)"], env=lost)
        def test_it():
            gpu.Block(10)
            {when}(start_child){"" if when else "()"}
    """
    vramtrace.write("test_it.py", suite)
    result = run_pytest()
    assert result.returncode == 3, result.stdout + result.stderr
    assert "told to record into /dev/null/trace" in (result.stderr if when else result.stdout)


def test_collecting_alone_is_not_judged(run_pytest):
    result = run_pytest("--collect-only")
    assert (result.returncode, "INCONCLUSIVE" in result.stdout + result.stderr) == (0, False)
