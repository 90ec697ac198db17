"""Wraps libraries' functions as they are defined. The table in watched.txt says which."""

from __future__ import annotations

from functools import wraps
from types import FunctionType

from . import __path__, _benchmarks, _notebook, _pools, _tracer, _training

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
    """Waits for the functions of one module, and skips any that this version of it lacks."""

    def __init__(self, files: tuple[str, ...]) -> None:
        self._files = files
        self.points: list[list[str]] = []

    def begins_runs(self) -> bool:
        return any(kind in _WRAPPERS for _, kind, *_ in self.points)

    def may_want(self, code: CodeType) -> bool:
        return code.co_filename.endswith(self._files)

    def wants(self, namespace: dict[str, Any]) -> bool:
        return True  # it may be running as __main__

    def step(self, namespace: dict[str, Any]) -> bool:
        if any(name.partition(".")[0] not in namespace for name, *_ in self.points):
            return False
        for name, kind, *details in self.points:
            owner, _, member = name.rpartition(".")
            function = (vars(namespace[owner]) if owner else namespace).get(member)
            if kind in _pools.WRAPPERS and function is not None:
                wrapper = _pools.WRAPPERS[kind](function, *details)
            elif type(function) is FunctionType:
                wrapper = _tracer.unseen(_WRAPPERS[kind](function, *details))
            else:
                continue
            if wrapper is not function:
                wraps(function)(wrapper)
            if owner:
                setattr(namespace[owner], member, wrapper)
            else:
                namespace[member] = wrapper
        return True


def read_table() -> list[EntryPoints]:
    modules: list[EntryPoints] = []
    with open(__path__[0] + "/watched.txt", "rb") as table:
        for line in table.read().decode().splitlines():
            if line.startswith(" "):
                modules[-1].points.append(line.split(maxsplit=2))
            elif line and not line.startswith("#"):
                modules.append(EntryPoints(tuple(line.split())))
    return [each for each in modules if each.points]
