"""One holder is one finding, what is known of it settles the verdict, and its advice cures it."""

import sys
import textwrap

import pytest
from harness import line_of

pytestmark = pytest.mark.usefixtures("gpu_module")

SCRIPT = """
import collections, functools, gc, sys
from gpu import Block
CURED = len(sys.argv) > 1
history, callbacks = [], []

class Layer:
    def __init__(self):
        self.weights = Block(100)

    def call(self):
        pass

@functools.cache
def once(key):
    pass

def step():
    scratch = Block(8)
{step}

def main():
    for _ in range(40):
        step()

main()
"""
# What a step does, the retainers, words of the advice, and that advice as code.
KINDS = {
    "list": ("history.append(Layer())", ["history"], "Remove the entries", "history.clear()"),
    "cache": ("once(Layer())", ["once"], "once.cache_clear()", "once.cache_clear()"),
    "both": (
        "layer = Layer(); callbacks.append(layer.call); once(layer.call)",
        ["callbacks", "once"],
        "until all of them",
        "callbacks.clear(); once.cache_clear()",
    ),
    "cycle": (
        "gc.disable(); layer = Layer(); layer.me = layer; del layer",
        ["Layer"],
        "gc.collect()",
        "gc.collect()",
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_doing_what_the_report_says_makes_the_next_run_pass(vramtrace, kind):
    step, names, advice, cure = KINDS[kind]
    body = textwrap.indent(f"{step}\nif CURED: {cure}", "    ")
    script = vramtrace.write("train.py", SCRIPT.format(step=body))
    [finding] = vramtrace.run(sys.executable, script).findings
    assert finding["verdict"] == ("freed-late" if kind == "cycle" else "leak")
    assert [each["name"].removeprefix("__main__.") for each in finding["retainers"]] == names
    assert advice in finding["advice"]
    cured = vramtrace.run(sys.executable, script, "cured")
    assert (cured.status, cured.findings) == (0, [])


@pytest.mark.parametrize("ending", ["return", "raise ValueError", "sys.exit()"])
def test_a_local_is_found_however_its_function_ends(vramtrace, each_python, ending):
    script = f"""
        import sys
        from gpu import Block

        def main():
            kept = []
            for _ in range(30):
                scratch = Block(8)
                kept.append(Block(100))
            {ending}

        try:
            main()
        except ValueError:
            pass
    """
    outcome = vramtrace.run(each_python, vramtrace.write("loop.py", script))
    [leak] = [each for each in outcome.findings if each["fails"]]
    assert (leak["bytes"], [each["name"] for each in leak["retainers"]]) == (3000, ["kept"])


SUITE = """
    import collections, functools, pytest
    from gpu import Block

    class Layer:
        def __init__(self):
            self.weights = Block(1000)
            self.biases = Block(24)

    @functools.lru_cache(maxsize=None)
    def warn_once(layer):
        pass

    @functools.lru_cache(maxsize=8)
    def window(size):
        return Block(size)

    @pytest.mark.parametrize("case", range(5))
    def test_trains(case):
        warn_once(Layer())

    @pytest.mark.parametrize("size", [3, 5, 7] * 2)
    def test_filters(size):
        window(size)

    @pytest.mark.parametrize("case", range(4))
    def test_fails(case):
        own = Block(60)
        assert not own
"""


def test_a_suite_with_one_bug_one_cache_and_failures(vramtrace, torch_python):
    suite = vramtrace.write("test_x.py", SUITE)
    outcome = vramtrace.run(torch_python, "-m", "pytest", suite)
    failing = [each for each in outcome.findings if each["fails"]]
    assert [each["bytes"] for each in failing] == [5000, 120]
    assert len({(each["group"], each["suppression"]) for each in failing}) == 1
    assert ("bounded-cache", 15) in outcome.verdicts

    text = vramtrace("report", outcome.trace).stdout
    assert (
        f"test_x.warn_once (test_x.py:{line_of(suite, 'maxsize=None')}) keeps 5 KiB"
        in text.splitlines()[0]
    )
    assert (text.count("LEAK"), "5 cases of test_x.py::test_trains" in text) == (1, True)
    assert "3 of its 8 entries" in text
    assert "the tracebacks of 4 failed tests (pytest-rerunfailures)" in text

    assert failing[0]["suppression"].startswith("holder:")
    rules = vramtrace.write("rules", failing[0]["suppression"])
    assert vramtrace.report(outcome.trace, "--suppressions", rules).status == 0


@pytest.mark.parametrize("is_aged", [False, True])
def test_the_plugin_is_named_whichever_failure_is_found_first(vramtrace, torch_python, is_aged):
    """The way to the last failure is `sys.last_traceback`, which does not pass the plugin."""
    suite = f"""
        import gc, pytest
        from gpu import Block

        @pytest.mark.parametrize("case", range(4))
        def test_fails(case):
            gc.disable()
            gc.collect()  # the collector lists its youngest objects first
            own = Block(60)
            if {is_aged}:
                gc.collect()
            assert not own
    """
    outcome = vramtrace.run(torch_python, "-m", "pytest", vramtrace.write("test_x.py", suite))
    text = vramtrace("report", outcome.trace).stdout
    assert "the tracebacks of 4 failed tests (pytest-rerunfailures)" in text


def test_timeit_in_a_test_has_runs_of_its_own(vramtrace, torch_python):
    suite = """
        import timeit
        from gpu import Block

        def test_speed():
            seen = []
            def op():
                seen.append(Block(10))
            timeit.timeit(op, number=30)
    """
    outcome = vramtrace.run(torch_python, "-m", "pytest", vramtrace.write("test_x.py", suite))
    assert outcome.run_names == ["test_x.py::test_speed"] + ["op"] * 30
    assert (outcome.status, outcome.verdicts) == (1, [("leak", 300)])


@pytest.mark.usefixtures("gpu_module")
def test_a_failed_test_does_not_split_its_holders_finding(vramtrace):
    suite = """
        import gpu, pytest
        KEPT = []
        @pytest.mark.parametrize("number", range(5))
        def test_keeps(number):
            block = gpu.Block(8)
            KEPT.append(block)
            assert number != 4
    """
    outcome = vramtrace.run(sys.executable, "-m", "pytest", vramtrace.write("test_x.py", suite))
    text = vramtrace("report", outcome.trace).stdout
    assert ("keeps 40 bytes" in text or "40 bytes at" in text, text.count("To suppress it")) == (
        True,
        1,
    )


@pytest.mark.usefixtures("gpu_module")
def test_a_local_buffer_that_never_fills_is_bounded(vramtrace):
    script = """
        import collections, gpu
        def main():
            replay = collections.deque(maxlen=1000)
            for _ in range(300):
                replay.append(gpu.Block(8))
        main()
    """
    outcome = vramtrace.run(sys.executable, vramtrace.write("replay.py", script))
    assert [verdict for verdict, _ in outcome.verdicts] == ["bounded-cache"]
