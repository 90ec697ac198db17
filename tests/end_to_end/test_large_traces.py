"""Traces that take a while."""

import os
import pty
import subprocess

import pytest


def field(number, body):
    return (
        bytes([number << 3 | 2] if number < 16 else [0x80 | number << 3 & 0x7F | 2, number >> 4])
        + bytes([len(body)])
        + body
    )


@pytest.fixture
def endless_resets(vramtrace):
    """A hundred thousand live blocks, and then as many resets of a context that has none."""
    process, pool = field(16, b"\x18\x07"), field(18, b"\x08\x01")
    allocation, reset = field(3, b"\x08\x20\x10\x08\x18\x01"), field(23, b"\x08\x09")
    records = (
        field(3, process)
        + field(3, pool)
        + field(3, allocation) * 100_000
        + field(3, reset) * 100_000
    )
    path = vramtrace.folder / "resets.vtrace"
    path.write_bytes(b"\x09VRAMTRCE\x10\x01" + records)
    return path


def test_one_that_would_take_hours_is_refused(vramtrace, endless_resets):
    result = vramtrace("report", endless_resets)
    assert (result.returncode, "too many resets" in result.stderr) == (2, True)
    assert "%" not in result.stderr


def test_progress_is_shown_on_a_terminal_and_then_erased(vramtrace, endless_resets):
    screen, terminal = pty.openpty()
    subprocess.run([vramtrace.prefix / "bin/vramtrace", "report", endless_resets], stderr=terminal)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert "\rvramtrace: replaying 5" in shown
    assert "%\x1b[K\r\x1b[Kvramtrace: the trace has" in shown
