"""`pack`: one small file, from which the report is the same."""

import random
import shutil
import subprocess
import sys

import pytest
from harness import BUILD, DEVICE, PROGRAMS, ROOT, execute, needs_tool

CORNERS = BUILD / "samples/corners"


def packed(vramtrace, *traces):
    file = vramtrace.folder / f"{len(list(vramtrace.folder.glob('*.vtpack')))}.vtpack"
    result = vramtrace("pack", *traces, "--output", file)
    assert result.returncode == 0, result.stderr
    return file


def assert_packs_whole(vramtrace, trace):
    expected = vramtrace.report(trace)
    once = packed(vramtrace, trace)
    for file in once, packed(vramtrace, once):
        outcome = vramtrace.report(file)
        assert (outcome.status, outcome.report) == (expected.status, expected.report)
    return expected


def test_a_pack_of_format_version_1_opens_whole(vramtrace):
    """Never pack it again."""
    folder = ROOT / "tests/traces/version-1"
    assert vramtrace.report(folder / "example.vtpack").report == vramtrace.report(folder).report


def test_a_trace_beside_its_own_pack_counts_once(vramtrace):
    folder = ROOT / "tests/traces/version-1"
    assert vramtrace.report(folder, folder / "example.vtpack").verdicts == [("leak", 20)]


def test_it_reads_without_the_binaries(vramtrace):
    program = shutil.copy(CORNERS, vramtrace.folder / "program")
    vramtrace.preloaded(program, VRAMTRACE_DIR="trace")  # so no symbols are saved
    expected = vramtrace.report("trace").report
    file = packed(vramtrace, "trace")
    shutil.rmtree(vramtrace.folder / "trace")
    program.unlink()
    assert vramtrace.report(file).report == expected
    assert expected["findings"][0]["site"]["function"] == "new_counter"


@needs_tool("objcopy")
@pytest.mark.parametrize("folder", [".", ".debug"])
def test_a_separate_debug_file_gives_lines_even_if_it_comes_later(vramtrace, folder):
    for step in (
        ["--only-keep-debug", CORNERS, "program.debug"],
        ["--strip-all", "--add-gnu-debuglink=program.debug", CORNERS, "program"],
    ):
        assert execute("objcopy", *step, cwd=vramtrace.folder).returncode == 0
    (vramtrace.folder / "program.debug").rename(vramtrace.folder / "away")
    outcome = vramtrace.run("./program")
    assert outcome.findings[0]["site"]["line"] == 0
    (vramtrace.folder / folder).mkdir(exist_ok=True)
    debug = (vramtrace.folder / "away").rename(vramtrace.folder / folder / "program.debug")
    file = packed(vramtrace, outcome.trace)
    debug.unlink()
    site = vramtrace.report(file).findings[0]["site"]
    assert (site["function"], site["line"]) == ("new_counter", 19)


def test_names_holders_and_several_launches_survive(vramtrace, story):
    vramtrace("record", *DEVICE, "--append", "--trace", story.trace, CORNERS)
    assert len(assert_packs_whole(vramtrace, story.trace).findings) == 2


@pytest.mark.parametrize("harm", ["cut", "damaged", "missing", "killed"])
def test_a_gap_stays_a_gap(vramtrace, harm):
    trace = vramtrace.run("sh", "-c", f"'{CORNERS}'; '{PROGRAMS}/marks_in_c'").trace
    file = max(trace.glob("*.vtrace"), key=lambda each: each.stat().st_size)
    whole = file.read_bytes()
    file.unlink()
    if harm != "missing":
        tail = {"cut": b"", "damaged": b"\xff" * 99, "killed": bytes(99)}[harm]
        file.write_bytes(whole[:-300] + tail)
    assert assert_packs_whole(vramtrace, trace).gaps


@pytest.mark.usefixtures("gpu_module")
def test_marks_from_outside_survive(vramtrace):
    script = f"""
        import subprocess
        from gpu import Block
        kept = [Block(8)]
        for _ in range(6):
            subprocess.run([{str(vramtrace.program)!r}, "mark"])
            kept.append(Block(4))
    """
    trace = vramtrace.run(sys.executable, vramtrace.write("marks.py", script)).trace
    assert assert_packs_whole(vramtrace, trace).run_names == ["mark"] * 5


@needs_tool("zstd")
def test_it_is_zstd_of_at_most_six_bytes_an_event(vramtrace):
    outcome = vramtrace.run(CORNERS, 60_000)  # more than one chunk
    file = packed(vramtrace, outcome.trace)
    assert file.stat().st_size <= 6 * sum(outcome.counts)
    assert execute("zstd", "--test", file).returncode == 0
    assert vramtrace.report(file).report == outcome.report


def test_a_damaged_pack_is_refused(vramtrace):
    file = packed(vramtrace, vramtrace.run(CORNERS).trace)
    whole, choose = file.read_bytes(), random.Random(1).randrange
    places = [choose(20, len(whole)) for _ in range(10)]
    cut = [whole[:place] for place in [*places, len(whole) - 1]]
    flipped = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in places]
    for damaged in *cut, *flipped, whole + b"more":
        file.write_bytes(damaged)
        result = vramtrace("report", file)
        assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)


@needs_tool("zstd")
@pytest.mark.parametrize(
    "rest",
    [b"\x1a\x00" * 5_000_000, b"\x1a\xff\xff\xff\x7f", b"\x22\x80\x80\x80\x04" + bytes(8 << 20)],
    ids=["chunks", "a chunk", "contents"],
)
def test_one_that_expands_without_end_is_refused(vramtrace, rest):
    file = vramtrace.folder / "bomb"
    subprocess.run(["zstd", "-qo", file], input=b"\x09VRAMPACK\x10\x01" + rest, check=True)
    result = vramtrace("report", file)
    assert (result.returncode, "beyond the limits" in result.stderr) == (2, True)


@pytest.mark.parametrize("command", [["pack"], ["report"], ["export", "--to=csv"]])
def test_no_output_replaces_the_pack_that_is_read(vramtrace, command):
    file = shutil.copy(ROOT / "tests/traces/version-1/example.vtpack", vramtrace.folder)
    result = vramtrace(*command, file, "--output", "example.vtpack")
    assert (result.returncode, "would overwrite" in result.stderr) == (2, True)
