"""Bounds a search in time."""

from __future__ import annotations

from time import monotonic

SECONDS = 10


class OutOfTime(Exception):
    pass


class Deadline:
    def __init__(self, seconds: float = SECONDS) -> None:
        self._end = monotonic() + seconds

    def check(self) -> None:
        if monotonic() > self._end:
            raise OutOfTime
