"""Our findings beside compute-sanitizer's. Times are printed for a person, and never judged."""

import re
import shutil
import time

import pytest
from harness import PROGRAMS, execute, hardware_only, need


def timed(label, work):
    start = time.monotonic()
    result = work()
    print(f"{label:<20} {time.monotonic() - start:6.2f} s")
    return result


def test_cupti_changes_no_count(vramtrace):
    command = PROGRAMS / "api_cases", "churns"
    assert timed("untraced", lambda: vramtrace.untraced(*command)).returncode == 0
    off = timed("CUPTI off", lambda: vramtrace.run(*command, options=["--cupti=off"]))
    on = timed("CUPTI on", lambda: vramtrace.run(*command, options=["--cupti=on"]))
    assert (on.counts, on.notes) == (off.counts, "CUPTI was on.")


@hardware_only
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
def test_compute_sanitizer_finds_the_same_bytes(vramtrace):
    program = need(PROGRAMS / "static_corners", "nvcc")
    timed("untraced", lambda: vramtrace.untraced(program))
    ours = timed("vramtrace", lambda: vramtrace.run(program))
    theirs = timed(
        "compute-sanitizer", lambda: execute("compute-sanitizer", "--leak-check=full", program)
    )
    summary = re.search(r"LEAK SUMMARY: (\d+) bytes leaked in (\d+) alloc", theirs.stdout)
    assert summary, theirs.stdout
    [leak] = ours.findings
    assert (leak["bytes"], leak["blocks"]) == tuple(map(int, summary.groups()))
