"""Names a frame's locals.

Before Python 3.13, `f_locals` leaves a copy on the frame that keeps every local alive, and it never
works on a frame that is returning. So this reads the addresses in the frame's slots.
"""

from __future__ import annotations

import sys
from types import CodeType, FrameType

from .. import _FILE
from .._notebook import cells
from . import peek

_F_FRAME = 24  # the offset of PyFrameObject.f_frame
# The offset of _PyInterpreterFrame.localsplus.
_LOCALS = {(3, 11): 72, (3, 12): 72, (3, 13): 72, (3, 14): 80}
_TAG_BITS = 3


class Call:
    """A frame, by its address."""

    def __init__(self, address: int, code: CodeType, line: int | None = None) -> None:
        self._address = address
        self.code = code
        file = code.co_filename
        place = f"{cells[file]} line " if file in cells else f"{file.rpartition('/')[2]}:"
        self.how = f"local of {code.co_name}() at {place}{line or code.co_firstlineno}"

    @staticmethod
    def of(frame: FrameType) -> Call:
        return Call(id(frame), frame.f_code, frame.f_lineno)

    def locals(self) -> list[tuple[str, int]]:
        """The name and id of each local. A variable that closures share is a cell."""
        code, version = self.code, sys.version_info[:2]
        names = code.co_varnames + code.co_cellvars + code.co_freevars
        if version == (3, 10):
            slots = self._address + FrameType.__basicsize__ - 8
        elif version in _LOCALS and "t" not in sys.abiflags:
            names = tuple(dict.fromkeys(names))  # an argument that is a cell has one slot
            slots = peek.words_at(self._address + _F_FRAME, 1)[0] + _LOCALS[version]
        else:
            return []
        words = peek.words_at(slots, len(names))
        ids = [word & ~_TAG_BITS for word in words]
        return [(name, key) for name, key in zip(names, ids, strict=True) if key]

    def shares(self, name: str) -> bool:
        return name in self.code.co_cellvars or name in self.code.co_freevars


def running() -> list[FrameType]:
    """The program's frames on every thread, outermost first."""
    ours = _FILE, __file__.rpartition("_holders")[0]
    frames = []
    stacks = sys._current_frames()
    while stacks:  # emptied, as it holds this very frame
        frame: FrameType | None = stacks.popitem()[1]
        while frame is not None:
            if not frame.f_code.co_filename.startswith(ours):
                frames.append(frame)
            frame = frame.f_back
    return frames[::-1]
