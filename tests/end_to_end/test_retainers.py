"""One holder is one finding, what is known of it settles the verdict, and its advice cures it."""

import re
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


BUFFERS = """
    import collections, gpu, queue
    class Replay:
        def __init__(self, capacity):
            self.capacity, self.items, self.log = capacity, [], []
        def __len__(self):
            return len(self.items)
    class Router:
        def __init__(self, capacity):
            self.capacity, self.items = capacity, []
    def main():
        buffer = {}
        for _ in range(300):
            scratch = gpu.Block(1)
            buffer.{}(gpu.Block(1024))
    main()
"""


@pytest.mark.parametrize(
    ("buffer", "method"),
    [
        ("collections.deque(maxlen=1000)", "append"),
        ("queue.Queue(maxsize=1000)", "put"),
        ("Replay(1000)", "items.append"),
    ],
)
def test_a_local_buffer_that_never_fills_is_bounded(vramtrace, buffer, method):
    script = vramtrace.write("replay.py", BUFFERS.format(buffer, method))
    outcome = vramtrace.run(sys.executable, script)
    assert (outcome.status, ("bounded-cache", 300 << 10) in outcome.verdicts) == (0, True)
    text = vramtrace("report", outcome.trace).stdout
    shown = re.search(r"(\d+) of its 1,000 entries.*?it will keep about (\d+) KiB", text, re.DOTALL)
    assert list(map(int, shown.groups())) == pytest.approx([300, 1000], rel=0.02)
    assert "queue.py" not in text


@pytest.mark.parametrize(
    ("buffer", "method"),
    [
        ("queue.Queue()", "put"),
        ("Replay(100)", "items.append"),
        ("Router(1000)", "items.append"),
        ("Replay(1000)", "log.append"),
    ],
    ids=["no limit", "a limit that is not kept", "no container", "another list"],
)
def test_what_only_looks_like_a_bound_is_none(vramtrace, buffer, method):
    script = vramtrace.write("replay.py", BUFFERS.format(buffer, method))
    outcome = vramtrace.run(sys.executable, script)
    assert (outcome.status, outcome.verdicts[0]) == (1, ("leak", 300 << 10))


@pytest.mark.parametrize("scope", ["if True:", "def main():"])
@pytest.mark.parametrize(
    ("batch", "status"),
    [
        ("random.sample(memory, 24) if len(memory) >= 24 else []", 0),
        ("random.sample(memory, min(len(memory), 64))", 0),
        ("[*batch, new]", 1),
        ("[*batch, new] if step >= 20 else []", 1),
        ("[*batch, new] if step % 4 == 0 else batch", 1),
    ],
    ids=["a sample", "a sample from the start", "all", "all after a warm-up", "every fourth"],
)
def test_a_batch_drawn_from_a_bounded_buffer_is_no_holder(vramtrace, scope, batch, status):
    script = f"""
        import collections, gpu, random
        main = int
        random.seed(1)
        {scope}
            memory, batch = collections.deque(maxlen=1000), []
            for step in range(200):
                scratch, new = gpu.Block(1), gpu.Block(1024)
                memory.append(new)
                batch = {batch}
        main()
    """
    assert vramtrace.run(sys.executable, vramtrace.write("agent.py", script)).status == status


def test_what_a_leaking_holder_got_lately_is_the_same_leak(vramtrace):
    script = """
        import gpu, vramtrace
        kept = []
        for step in range(20):
            with vramtrace.run("step"):
                kept.append(gpu.Block(100))
                if step >= 18:
                    kept.append(gpu.Block(7))
    """
    outcome = vramtrace.run(sys.executable, vramtrace.write("late.py", script))
    assert outcome.verdicts == [("leak", 2000), ("leak", 14)]
    assert len({each["group"] for each in outcome.findings}) == 1


@pytest.mark.parametrize(("ending", "status"), [("assert False", 0), ("kept.append(block)", 1)])
def test_what_no_search_recognises_is_put_down_to_a_failure(vramtrace, ending, status):
    suite = f"""
        import gpu
        kept = []
        def test_it():
            block = gpu.Block(8)
            block.hidden, block.address = block.address.value, None
            block.__class__ = type("Opaque", (gpu.Block,), {{"__del__": lambda _: None}})
            {ending}
    """
    outcome = vramtrace.run(sys.executable, "-m", "pytest", vramtrace.write("test_x.py", suite))
    assert (outcome.report["result"] == "fail", outcome.verdicts) == (status, [("left-behind", 8)])


def test_a_skipped_test_is_not_called_a_failure(vramtrace):
    suite = """
        import gc, gpu, pytest
        @pytest.mark.parametrize("number", range(3))
        def test_skips(number):
            gc.disable()
            block = gpu.Block(8)
            pytest.skip()
    """
    outcome = vramtrace.run(sys.executable, "-m", "pytest", vramtrace.write("test_x.py", suite))
    text = vramtrace("report", outcome.trace, "--all").stdout
    assert (outcome.status, "Mend or skip" in text, " failed test" in text) == (0, False, False)


TRAINING = """
    import sys, torch
    CURED = len(sys.argv) > 1
    net = torch.nn.Linear(64, 64).cuda()
    class Meter:
        last = total = mean = 0
    meter = Meter()
    def step(x):
        {}
    for _ in range(25):
        step(torch.empty(32, 64, device="cuda") * 2)
"""
AVERAGES = """meter.last = net(x).relu().sum()
        meter.total = meter.total + meter.last
        meter.mean = meter.total / 2
        if CURED: meter.total, meter.mean = meter.total.detach(), meter.mean.detach()"""
HOOKS = """got = []
        handle = net.register_forward_hook(lambda _, __, out: got.append(out.detach()))
        net(x)
        if CURED: handle.remove()"""


@pytest.mark.parametrize(
    ("step", "words"),
    [(AVERAGES, ["meter.total", "meter.mean", ".detach()"]), (HOOKS, [".remove()"])],
    ids=["averages", "hooks"],
)
def test_advice_on_tensors_names_all_that_must_change(vramtrace, torch_python, step, words):
    script = vramtrace.write("train.py", TRAINING.format(step))
    outcome = vramtrace.run(torch_python, script)
    [advice] = {each["advice"] for each in outcome.findings if each["fails"]}
    assert ([word for word in words if word not in advice], "meter.last" in advice) == ([], False)
    assert vramtrace.run(torch_python, script, "cured").status == 0


@pytest.mark.parametrize(
    "test",
    [
        "@pytest.mark.flaky(reruns=5)\ndef test_x():\n block = Block(100)\n assert False",
        "@pytest.mark.parametrize('expect', [pytest.raises(KeyError)])\n"
        "def test_x(expect):\n block = Block(100)\n with expect: raise KeyError",
    ],
    ids=["tried again", "expected by a parameter"],
)
def test_other_tracebacks_that_pytest_keeps_only_warn(vramtrace, torch_python, test):
    suite = f"import pytest\nfrom gpu import Block\n{test}\ndef test_y(): Block(8)"
    script = vramtrace.write("test_suite.py", suite)
    outcome = vramtrace.run(torch_python, "-m", "pytest", "-p", "no:randomly", script)
    holders = {one["name"] for each in outcome.findings for one in each["retainers"]}
    assert (outcome.report["result"], holders) == ("pass", {"the tracebacks of failures"})
