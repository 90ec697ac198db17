"""Makes runs of what known frameworks repeat. `_ENTRY_POINTS` in __init__.py says where."""

from __future__ import annotations

from functools import wraps
from types import FunctionType

from . import _ENTRY_POINTS, _benchmarks, _notebook, _tracer, _training

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

# Each is given the function and the rest of its entry, and returns what takes its place.
_WRAPPERS: dict[str, Any] = {
    "benchmark": _benchmarks.calling,
    "statement": _benchmarks.compiling,
    "training": _training.around_all,
    "begins": _training.beginning,
    "ends": _training.ending,
    "is": _training.around_one,
    "shell": _notebook.with_cells,
    "cell_file": _notebook.naming_files,
}


class EntryPoints:
    """Waits for the functions of one module. One that another version lacks is left to inference."""

    def __init__(self, file: str) -> None:
        self._file = file

    def may_want(self, code: CodeType) -> bool:
        return code.co_filename.endswith(self._file)

    def wants(self, namespace: dict[str, Any]) -> bool:
        return True  # it may be running as __main__

    def step(self, namespace: dict[str, Any]) -> bool:
        points = _ENTRY_POINTS[self._file]
        if any(name.partition(".")[0] not in namespace for name, *_ in points):
            return False
        for name, kind, *details in points:
            owner, _, member = name.rpartition(".")
            function = (vars(namespace[owner]) if owner else namespace).get(member)
            if type(function) is FunctionType:
                wrapper = wraps(function)(_unseen(_WRAPPERS[kind](function, *details)))
                if owner:
                    setattr(namespace[owner], member, wrapper)
                else:
                    namespace[member] = wrapper
        return True


def _unseen(wrapper: Any) -> Any:
    def call(*arguments: object, **keywords: object) -> object:
        try:
            return wrapper(*arguments, **keywords)
        except BaseException as error:
            _tracer.hide_our_frames(error)
            raise

    return call
