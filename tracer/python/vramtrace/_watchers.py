"""All that waits for a module to be executed."""

from __future__ import annotations

from ._cupy import CupyWatcher
from ._function_runs import FunctionRuns
from ._module_watch import ModuleWatch
from ._multiprocessing import MultiprocessingWatcher
from ._test_frameworks import PytestWatcher, UnittestWatcher


def module_watch(specs: list[str]) -> ModuleWatch:
    return ModuleWatch(
        [
            PytestWatcher(),
            UnittestWatcher(),
            CupyWatcher(),
            MultiprocessingWatcher(),
            *map(FunctionRuns, specs),
        ]
    )
