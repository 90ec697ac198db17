"""Traces that take a while."""

import os
import pty
import subprocess
import sys

import pytest


def field(number, body):
    return (
        bytes([number << 3 | 2] if number < 16 else [0x80 | number << 3 & 0x7F | 2, number >> 4])
        + bytes([len(body)])
        + body
    )


def many_blocks_and_then(vramtrace, record):
    """A hundred thousand live blocks, and then as many of that record."""
    process, pool = field(16, b"\x18\x07"), field(18, b"\x08\x01")
    allocation = field(3, b"\x08\x20\x10\x08\x18\x01")
    records = field(3, process) + field(3, pool) + field(3, allocation) * 100_000
    path = vramtrace.folder / "large.vtrace"
    path.write_bytes(b"\x09VRAMTRCE\x10\x01" + records + field(3, record) * 100_000)
    return path


@pytest.fixture
def endless_searches(vramtrace):
    return many_blocks_and_then(vramtrace, field(27, b"\x18\x09"))


def test_resets_cost_nothing_for_the_blocks_of_other_contexts(vramtrace):
    outcome = vramtrace.report(many_blocks_and_then(vramtrace, field(23, b"\x08\x09")))
    assert outcome.counts == (100_000, 0)


def test_one_that_would_take_hours_is_refused(vramtrace, endless_searches):
    result = vramtrace("report", endless_searches)
    assert (result.returncode, "too many resets" in result.stderr) == (2, True)
    assert "%" not in result.stderr


def test_progress_is_shown_on_a_terminal_and_then_erased(vramtrace, endless_searches):
    screen, terminal = pty.openpty()
    subprocess.run(
        [vramtrace.prefix / "bin/vramtrace", "report", endless_searches], stderr=terminal
    )
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert "\rvramtrace: replaying 5" in shown  # the searches are the second half of the events
    assert "%\x1b[K\r\x1b[Kvramtrace: the trace has" in shown


def test_a_very_long_row_of_repetitions_is_joined(vramtrace, gpu_module):
    script = """
        import gpu, vramtrace
        kept = []
        for number in range(70_000):
            with vramtrace.run("step"):
                if number % 100 == 0:
                    kept.append(gpu.Block(100))
    """
    outcome = vramtrace.run(sys.executable, vramtrace.write("long.py", script))
    repetitions = [run["repetitions"] for run in outcome.report["runs"]]
    assert (len(repetitions), sum(repetitions), outcome.verdicts) == (
        35_000,
        70_000,
        [("leak", 70_000)],
    )
    assert outcome.findings[0]["per_run"] == pytest.approx(1, rel=0.01)
