"""--format html, in headless Chromium."""

import re
import shutil
import sys

import pytest
from harness import ROOT, need_module, needs_tool, simulator_only

playwright = need_module("playwright.sync_api")
pytestmark = needs_tool("chromium")


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_page(vramtrace, browser):
    """Each page must do without errors, dialogs and requests."""
    trouble = []

    def open_page(trace, *options, **settings):
        file = vramtrace.folder / "page.html"
        result = vramtrace("report", trace, "--format=html", "--output", file, *options)
        assert result.returncode != 2, result.stderr
        page = browser.new_page(**settings)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda each: each.url == file.as_uri() or trouble.append(each.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert trouble == []


def pick(page, first, second):
    for side, (kind, run) in (("from", first), ("to", second)):
        page.select_option(f"#{side}-kind", kind)
        if run:
            page.fill(f"#{side}-run", str(run))
    return page.inner_text("#persisting")


def column(page, number):
    return page.locator(f"tbody td:nth-child({number})").all_inner_texts()


def test_it_leads_with_the_verdict_and_shows_the_finding(open_page, story):
    page = open_page(story.trace)
    assert re.match(r"FAIL leak in 20 tests: 210 bytes at story.py:7", page.inner_text("h1"))
    assert "The GPU was simulated" in page.inner_text("header")
    assert page.inner_text(".finding .hit").startswith(
        "   7      kept.append(Block(size))  # the leak </"
    )
    assert page.inner_text("figcaption") == "The site after each run: 1 byte to 210 bytes"
    assert page.locator(".frame.own span:nth-child(2)").all_inner_texts() == [
        "leak",
        "work",
        "<module>",
    ]
    assert page.locator(".frame:not(.own)").count() == 0
    page.click(".folded summary")
    page.wait_for_selector(".frame:not(.own):has-text('native')")
    assert page.inner_text("#readout").startswith(
        f"The peak is {(5000 + 20_000 + 210) / 1024:.4g} KiB"
    )
    assert len(page.locator("#legend li").all()) == 3


def test_any_two_boundaries_can_be_picked(open_page, story):
    page = open_page(story.trace)
    assert page.inner_text("#persisting") == "210 bytes in 20 blocks"
    assert pick(page, ("end", 3), ("end", 6)) == f"{4 + 5 + 6} bytes in 3 blocks"
    assert pick(page, ("begin", 3), ("begin", 6)) == f"{3 + 4 + 5} bytes in 3 blocks"
    assert "12 bytes  leak  story.py:7" in page.locator("#flame button").all_inner_texts()
    assert pick(page, ("end", 3), ("begin", 4)) == "Nothing persists between these."
    assert pick(page, ("end", 9), ("end", 2)) == "The first boundary is after the second."
    assert pick(page, ("end", 19), ("end", 999)) == "20 bytes in 1 block"
    assert pick(page, ("start", None), ("peak", None)) == "24.62 KiB in 22 blocks"
    page.click("#flame button:has-text('story.py:11')")
    assert not [each for each in page.locator("#flame button").all_inner_texts() if ":10" in each]
    page.click("tbody button:text-is('test_5')")
    assert page.inner_text("#persisting") == "5 bytes in 1 block"


def test_it_opens_on_the_boundaries_of_between(open_page, story):
    page = open_page(story.trace, "--between", 3, 6)
    assert page.inner_text("#persisting") == "15 bytes in 3 blocks"
    assert "from the end of run 3 to the end of run 6" in page.inner_text("#notices")


def test_it_has_the_peaks_flame_graph_and_opens_on_what_fails(open_page, story):
    page = open_page(story.trace)
    assert page.inner_text("#peak-amount") == "24.62 KiB in 22 blocks"
    assert page.locator("#peak-flame button:has-text('story.py:10')").count() == 1
    top = {name: page.locator(name).bounding_box()["y"] for name in ("#findings", "#memory")}
    assert top["#findings"] < top["#memory"]


def test_bands_that_would_flatten_the_leak_begin_hidden(open_page, story):
    page = open_page(story.trace)
    assert page.locator("#legend input:checked").count() == 1
    assert "story.py:7" in page.inner_text("#legend li:has(input:checked)")
    page.locator("#legend input:not(:checked)").first.click()
    assert page.locator("#legend input:checked").count() == 2


def test_it_fits_a_phone(open_page, story):
    page = open_page(story.trace, viewport={"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert page.locator(".pickers").bounding_box()["height"] < 300


@pytest.mark.usefixtures("gpu_module")
def test_the_smallest_of_many_stacks_can_be_reached(vramtrace, open_page):
    script = "from gpu import Block\n" + "".join(f"x{n} = Block({n})\n" for n in range(120, 0, -1))
    script += "import ctypes; ctypes.CDLL('libc.so.6').exit(0)"
    page = open_page(vramtrace.run(sys.executable, vramtrace.write("wide.py", script)).trace)
    pick(page, ("start", None), ("exit", None))
    for more in 109, 60, 11:
        page.click(f"#flame button:has-text(' {more} more')")
    assert "1 byte  <module>  wide.py:121" in page.locator("#flame button").all_inner_texts()


def test_runs_can_be_searched_and_sorted(open_page, story):
    page = open_page(story.trace)
    assert column(page, 1) == [str(number) for number in range(1, 13)]
    page.click("th button:text-is('Peak')")
    assert column(page, 1)[:3] == ["20", "19", "18"]
    page.fill("#search", "TEST_2")
    assert (column(page, 2), column(page, 6)) == (["test_20", "test_2"], ["+20 bytes", "+2 bytes"])
    page.click("th button:text-is('Peak')")
    assert column(page, 2) == ["test_2", "test_20"]
    page.fill("#search", "")
    page.click("#more")
    assert len(column(page, 1)) == 20


def test_a_hostile_name_stays_text(open_page, story):
    page = open_page(story.trace)
    page.fill("#search", "onerror")
    [name] = column(page, 2)
    assert name == story.run_names[6].replace("\x1b", r"\x1b").replace("\n", r"\x0a").replace(
        "\u202e", r"\xe2\x80\xae"
    )
    page.click("tbody button")
    assert page.inner_text("#to-name") == name
    assert name in page.inner_text("header")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 3)


def test_it_is_light_or_dark_as_the_reader_is(open_page, story):
    def is_dark(page):
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0]) < 128

    assert not is_dark(open_page(story.trace, color_scheme="light"))
    page = open_page(story.trace, color_scheme="dark")
    assert is_dark(page)
    page.click("#theme")
    assert not is_dark(page)
    assert "To suppress it" in open_page(story.trace, java_script_enabled=False).inner_text("#text")


def test_only_code_is_quoted(vramtrace, open_page, story):
    secret = vramtrace.write("secret.txt", "hunter2\n" * 30)
    (vramtrace.folder / "story.py").unlink()
    (vramtrace.folder / "story.py").symlink_to(secret)
    assert "hunter2" not in open_page(story.trace).content()


@simulator_only
@pytest.mark.usefixtures("gpu_module")
def test_a_rank_and_a_device_can_be_chosen(vramtrace, open_page):
    script = """
        import ctypes, os, vramtrace
        from gpu import Block
        for device in 0, 1:
            ctypes.CDLL("libcudart.so").cudaSetDevice(device)
            with vramtrace.run(f"on {device}"):
                globals()[f"x{device}"] = Block(100 * int(os.environ["RANK"]) + 10 + device)
    """
    job = ["sh", "-c", 'RANK=0 "$@"; RANK=1 "$@"; :', "sh", sys.executable]
    outcome = vramtrace.run(*job, vramtrace.write("job.py", script), options=["--sim-devices=2"])
    page = open_page(outcome.trace)
    for rank, device in (0, 0), (1, 0), (1, 1):
        page.select_option("#process", label=f"rank {rank}")
        page.select_option("#device", label=f"GPU {device}")
        assert page.inner_text("#readout").startswith(
            f"The peak is {100 * rank + 10 + device} bytes"
        )
        assert column(page, 3) == [f"rank {rank}"] * 2
    page.click("tbody button:text-is('on 0')")
    assert page.inner_text("#lane") == "rank 1, GPU 0"
    assert page.inner_text("#persisting") == "110 bytes in 1 block"


@simulator_only
def test_running_out_of_memory_is_a_moment(vramtrace, open_page, torch_python):
    test = shutil.copy(ROOT / "samples/out_of_memory/test_index.py", vramtrace.folder)
    outcome = vramtrace.run(torch_python, "-m", "pytest", test, options=["--sim-memory=1GiB"])
    page = open_page(outcome.trace)
    assert "500 MiB left by earlier runs" in page.inner_text("#failures .parts")
    assert "kept by test_index.TestCuda.cached" in page.inner_text(".finding summary")
    assert page.locator(".finding dd").all_inner_texts()[:3] == [
        "test_index.TestCuda.cached['x']",
        "test_index.py:13 a dict",
        "made by test_index.py::TestCuda::test_big_index",
    ]
    assert page.input_value("#to-kind") == "failure"
    assert page.inner_text("#persisting") == "700 MiB in 2 blocks"


@pytest.mark.usefixtures("gpu_module")
def test_a_busy_trace_keeps_its_peak_and_is_exact_at_the_boundaries_it_keeps(vramtrace, open_page):
    script = """
        import vramtrace
        from gpu import Block
        for run in range(1, 3001):
            with vramtrace.run("step"):
                if run == 1777: Block(900 << 10)
    """ + "".join(f"            x{line} = Block({line})\n    " for line in range(1, 41))
    outcome = vramtrace.run(sys.executable, vramtrace.write("busy.py", script))
    page = open_page(outcome.trace)
    assert page.inner_text("#readout").startswith(f"The peak is {900 + 820 / 1024:.4g} KiB")
    assert f"up to {900} KiB" in page.inner_text("#legend")
    assert "keeps one run in 4" in page.inner_text("#flame-hint")
    assert pick(page, ("end", 1001), ("end", 2000)) == "820 bytes in 40 blocks"
    assert page.inner_text("#from-name") == "the nearest is run 1000, step"
    assert (vramtrace.folder / "page.html").stat().st_size < 2_000_000


@pytest.mark.parametrize("script", ["pass", "import gpu; gpu.Block(8)"])
def test_a_trace_with_no_runs_still_gives_a_page(vramtrace, open_page, gpu_module, script):
    page = open_page(vramtrace.run(sys.executable, "-c", script).trace)
    assert page.inner_text("h1").startswith("INCONCLUSIVE")
    assert page.inner_text("#notices").startswith("GAP")
