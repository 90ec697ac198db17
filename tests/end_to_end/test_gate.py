"""Suppressions, baselines, budgets, and the formats that CI systems read."""

import json
import sys
from xml.etree import ElementTree

import pytest
from harness import BUILD, simulator_only
from junitparser import Error, Failure, JUnitXml
from markdown_it import MarkdownIt

SUITE = """
    import gpu, pytest, time
    KEPT, CACHE = [], {}
    def keep(size):
        KEPT.append(gpu.Block(size))
    def test_tidy():
        gpu.Block(10)
    def test_a():
        keep(1000)
    def test_b():
        keep(2000)
    def test_cache():
        CACHE["x"] = gpu.Block(300)
"""


def run_suite(vramtrace, text, *arguments, options=(), name="test_it.py"):
    path = vramtrace.write(name, text)
    command = [sys.executable, "-B", "-m", "pytest", "--rootdir", path.parent, path, *arguments]
    return vramtrace.run(*command, options=options)


@pytest.fixture
def trace(vramtrace, gpu_module):
    return run_suite(vramtrace, SUITE).trace


def failing(outcome):
    return sorted(finding["bytes"] for finding in outcome.findings if finding["fails"])


def suppressed(vramtrace, trace, text):
    file = vramtrace.folder / "leaks.supp"
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return vramtrace.report(trace, "--suppressions", file)


def test_each_kind_of_suppression(vramtrace, trace):
    for text, left in {
        "leak:keep": [300],
        "leak:^kee$": [300, 3000],
        "leak:test_i*.py": [],
        "leak:test_a": [300, 3000],  # the same line's other caller is not covered
        "leak:test_a\ntest:test_b$": [300],
        "holder:CACHE['x']": [3000],
        "leak:* test=cache": [3000],
        "leak:keep max=3000": [300],
        "leak:keep max=2.9 KB": [300, 3000],
    }.items():
        outcome = suppressed(vramtrace, trace, text)
        assert (failing(outcome), outcome.status) == (left, 1 if left else 0), text


def test_the_offered_lines_work_and_unused_ones_are_listed(vramtrace, trace):
    report = vramtrace("report", trace).stdout.splitlines()
    lines = [line.partition("To suppress it: ")[2] for line in report if "To suppress" in line]
    assert failing(suppressed(vramtrace, trace, lines[0])) == [300]
    outcome = suppressed(
        vramtrace, trace, "\n".join([lines[0] + " # bug 12", lines[1], "leak:gone"])
    )
    assert (outcome.status, [each["used"] for each in outcome.report["suppressions"]]) == (
        0,
        [True, True, False],
    )
    assert outcome.findings[0]["excused_by"]["reason"].endswith("leaks.supp:1: bug 12")
    assert (
        "Unused suppression: leaks.supp:3  leak:gone"
        in vramtrace("report", trace, "--suppressions", "leaks.supp").stdout
    )


def test_a_leak_sanitizer_line_with_a_signature_matches(vramtrace):
    outcome = vramtrace.run(BUILD / "samples/index_test", "--gtest_filter=Index.*")
    assert outcome.status == 1
    assert suppressed(vramtrace, outcome.trace, "leak:Index_Big_Test::TestBody()").status == 0


def test_files_as_people_save_them(vramtrace, trace):
    text = "# é\n\n  leak : keep  \n\u00a0leak:test_cache\t# why\n"
    for encoding, ending in [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]:
        assert suppressed(vramtrace, trace, text.replace("\n", ending).encode(encoding)).status == 0


def test_a_bad_line_is_named_before_anything_runs(vramtrace):
    for line in [
        "keep",
        "race:x",
        "leak:",
        "leak:x max=lots",
        "leak:x cap=1",
        "leak:x max=1 max=2",
    ]:
        vramtrace.write("bad.supp", f"# fine\r\nleak:fine\r\n{line}")
        result = vramtrace("run", "--suppressions", "bad.supp", "--", "echo", "ran")
        assert (result.returncode, result.stdout, "bad.supp:3" in result.stderr) == (2, "", True), (
            line
        )


def test_a_baseline_survives_moves_and_fails_what_is_new_or_grown(vramtrace, trace):
    options = ["--baseline", trace]
    moved = SUITE.replace("import gpu", "\n\n    import gpu").replace(
        "CACHE[", "gpu.Block(1)\n        CACHE["
    )
    order = ["-k", "not tidy"]
    assert run_suite(vramtrace, moved, *order, options=options, name="other/test_it.py").status == 0
    assert run_suite(vramtrace, SUITE, "-k", "not test_b", options=options).status == 0
    assert failing(run_suite(vramtrace, SUITE.replace("300", "301"), options=options)) == [301]
    new = SUITE.replace("CACHE[", "CACHE[0] = gpu.Block(7)\n        CACHE[")
    assert failing(run_suite(vramtrace, new, options=options)) == [7]


def test_a_baseline_excuses_only_the_tests_and_ranks_that_it_recorded(vramtrace, gpu_module):
    script = """
        import gpu, json, os, sys, vramtrace
        kept = []
        for test, size in json.loads(sys.argv[1])[int(os.environ["RANK"])].items():
            with vramtrace.run(test):
                kept += [gpu.Block(size)] if size else []
                gpu.Block(1)
    """
    script = vramtrace.write("suite.py", script)

    def launch(ranks, *options):
        loop = f'for rank in $(seq 0 {len(ranks) - 1}); do RANK=$rank "$@"; done'
        command = ["sh", "-c", loop, "sh", sys.executable, script, json.dumps(ranks)]
        return vramtrace.run(*command, options=options)

    def statuses(baseline, *later):
        trace = launch(baseline).trace
        return [launch(each, "--baseline", trace).status for each in later]

    old, clean = {"old": 80, "other": 0}, {"old": 0}
    assert statuses([old], [{"old": 70}], [{"new": 70}], [{"new": 80, "old": 0}]) == [0, 1, 1]
    # The same block, made on first use by whichever test comes first.
    assert statuses([old], [{"other": 80, "old": 0}], [{"other": 70, "old": 0}]) == [0, 1]
    assert statuses([old], [old] * 3, [{"old": 160}, clean, clean]) == [0, 1]
    assert statuses([clean, old, clean], [old], [old, clean, clean], [old] * 3) == [0, 0, 1]


def test_a_baseline_compares_a_leaks_pace(vramtrace, gpu_module):
    def loop(runs, size, *options, ranks=1):
        script = f"""
            import gpu, vramtrace
            kept = []
            for _ in range({runs}):
                with vramtrace.run("step"):
                    kept.append(gpu.Block({size}))
        """
        launch = f'for rank in $(seq {ranks}); do RANK=$rank "$@"; done'
        command = ["sh", "-c", launch, "sh", sys.executable, vramtrace.write("loop.py", script)]
        return vramtrace.run(*command, options=options)

    baseline = ["--baseline", loop(10, 100).trace]
    assert [loop(30, 100, *baseline).status, loop(5, 200, *baseline).status] == [0, 1]
    assert loop(10, 100, *baseline, ranks=3).status == 0
    assert loop(10, 150, "--baseline", loop(10, 100, ranks=2).trace).status == 1
    assert loop(10, 100, "--baseline", loop(1, 100_000).trace).status == 1


@simulator_only  # where CUDA starts within the budget
def test_budgets(vramtrace, gpu_module):
    suite = """
        import gpu, pytest, time
        KEPT = []
        def test_keeps():
            KEPT.append(gpu.Block(900))
        def test_modest():
            gpu.Block(900)
        def test_hungry():
            gpu.Block(1001)
        def test_sleepy():
            time.sleep(1.1)
        @pytest.mark.slow
        def test_marked():
            gpu.Block(5000)
        def test_named_big():
            gpu.Block(6000)
    """
    options = [
        "--fail-on",
        "none",
        "--max-run-peak",
        "1KB",
        "--max-run-time",
        "1s",
        "--exempt",
        "named_*",
    ]
    outcome = run_suite(vramtrace, suite, options=options)
    over = {
        each["run"].partition("::test_")[2]: each["fails"] for each in outcome.report["over_budget"]
    }
    assert (outcome.status, over) == (
        1,
        {"hungry": True, "sleepy": True, "marked": False, "named_big": False},
    )
    text = vramtrace("report", outcome.trace, *options).stdout
    assert text.startswith("FAIL  2 of 6 tests over budget")
    assert "test_sleepy  OVER BUDGET" in text.partition("Slowest")[2].splitlines()[1]
    assert "test_named_big  (exempt)" in text.partition("Hungriest")[2].splitlines()[1]


@pytest.mark.parametrize("runner", ["unittest", "pytest"])
def test_pytorchs_mark_for_slow_tests_exempts(vramtrace, gpu_module, runner):
    suite = """
        import gpu, unittest
        class Case(unittest.TestCase):
            def test_marked(self):
                gpu.Block(5000)
            test_marked.slow_test = True  # what @slowTest leaves on the function
            def test_plain(self):
                gpu.Block(5000)
    """
    vramtrace.write("test_it.py", suite)
    outcome = vramtrace.run(sys.executable, "-m", runner, options=["--max-run-peak", "1KB"])
    assert [each["fails"] for each in outcome.report["over_budget"]] == [False, True]


def test_junit_fails_only_the_culprits(vramtrace, trace):
    vramtrace.write("leaks.supp", "test:test_a")
    result = vramtrace("report", trace, "--format", "junit", "--suppressions", "leaks.supp")
    [suite] = JUnitXml.fromstring(result.stdout.encode())
    failed = [case.name for case in suite if any(isinstance(each, Failure) for each in case.result)]
    assert failed == ["test_it.py::test_b", "test_it.py::test_cache"]
    assert (result.returncode, suite.tests, suite.failures, suite.errors) == (1, 4, 2, 0)


def test_junit_shows_a_gap_as_an_error(vramtrace):
    result = vramtrace("report", vramtrace.run("true").trace, "--format", "junit")
    [[case]] = JUnitXml.fromstring(result.stdout.encode())
    assert (result.returncode, [type(each) for each in case.result]) == (3, [Error])


def test_names_stay_text(vramtrace, gpu_module):
    name = '</a>&"]]> ``` `x` | \\| [l](u) <img src=x> **b** @me é \uffff\x1b\n# h'
    script = f"import gpu, vramtrace\nwith vramtrace.run({name!r}): kept = gpu.Block(8)"
    trace = vramtrace.run(sys.executable, "-c", script).trace
    shown = name.replace("\x1b", "\\x1b").replace("\n", "\\x0a")

    xml = ElementTree.fromstring(vramtrace("report", trace, "--format", "junit").stdout)
    assert xml.find(".//testcase[failure]").get("name") == shown.replace("\uffff", "\ufffd")

    markdown = vramtrace("report", trace, "--format", "markdown").stdout
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown)
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text", "code_inline"}
    assert shown.replace("\\|", "\\ |") in [child.content for child in inline]
    assert [token.type for token in tokens].count("heading_open") == 1
