"""What `vramtrace attach` does in an interpreter whose modules have already run."""

from __future__ import annotations

import os
import sys
from types import ModuleType

from . import _tracer
from ._function_runs import FunctionRuns

# The owner and name of each function that we wrapped, with the owner's entry before and after.
_wrapped: list[tuple[object, str, object, object]] = []


def begin(specs: bytes) -> None:
    modules = [each for each in list(sys.modules.values()) if type(each) is ModuleType]
    for spec in dict.fromkeys(os.fsdecode(specs).split(";")):
        if not spec.startswith("py:"):
            continue
        runs = FunctionRuns(spec)
        for module in dict.fromkeys(modules):
            if runs.wants(vars(module)):
                _wrap(runs, module, spec.rpartition(":")[2])


def end(_specs: bytes) -> None:
    while _wrapped:
        owner, name, original, wrapper = _wrapped.pop()
        if vars(owner).get(name) is not wrapper:
            continue
        if original is None:  # it was inherited
            delattr(owner, name)
        else:
            setattr(owner, name, original)
    _tracer.search_now()


def _wrap(runs: FunctionRuns, module: ModuleType, dotted_name: str) -> None:
    *path, name = dotted_name.split(".")
    owner: object = module
    for attribute in path:
        owner = getattr(owner, attribute, None)
    original = getattr(owner, "__dict__", {}).get(name)
    try:
        if runs.step(vars(module)):
            _wrapped.append((owner, name, original, vars(owner)[name]))
    except Exception as error:
        _tracer.excuse(error)
