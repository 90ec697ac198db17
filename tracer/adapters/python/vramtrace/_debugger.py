"""Keeps pdb from seeing the wrapper of a function whose calls are runs."""

from __future__ import annotations

import sys
from types import FunctionType, MethodType

from . import _FILE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any


class DebuggerWatcher:
    def may_want(self, code: CodeType) -> bool:
        return code.co_filename.endswith("/pdb.py")

    def wants(self, namespace: dict[str, Any]) -> bool:
        return True  # it may be running as __main__

    def step(self, namespace: dict[str, Any]) -> bool:
        if "Pdb" not in namespace:
            return False
        _hide_our_frames(namespace["Pdb"])
        namespace["eval"] = _evaluate_unwrapped  # by which `break NAME` finds its function
        return True


def _is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename == _FILE


def _hide_our_frames(debugger: Any) -> None:
    stop_here, get_stack = debugger.stop_here, debugger.get_stack

    def stop_elsewhere(self: Any, frame: FrameType) -> Any:
        return not _is_ours(frame) and stop_here(self, frame)

    def get_programs_stack(self: Any, *where: object) -> Any:
        stack, current = get_stack(self, *where)
        current -= sum(_is_ours(frame) for frame, _ in stack[:current])
        return [each for each in stack if not _is_ours(each[0])], current

    debugger.stop_here, debugger.get_stack = stop_elsewhere, get_programs_stack


def _evaluate_unwrapped(*arguments: Any) -> Any:
    value = eval(*arguments)
    if sys._getframe(1).f_code.co_name != "do_break":
        return value
    function = value.__func__ if type(value) is MethodType else value
    is_wrapper = type(function) is FunctionType and function.__code__.co_filename == _FILE
    return getattr(function, "__wrapped__", value) if is_wrapper else value
