"""All that waits for a module to be executed."""

from __future__ import annotations

from . import _ENTRY_POINTS, _POOL_POINTS
from ._entry_points import EntryPoints
from ._module_watch import ModuleWatch
from ._multiprocessing import MultiprocessingWatcher
from ._pools.cupy import CupyWatcher
from ._test_frameworks import PytestWatcher, UnittestWatcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._module_watch import Watcher


def module_watch(specs: list[str]) -> ModuleWatch:
    watchers: list[Watcher] = [
        PytestWatcher(),
        UnittestWatcher(),
        CupyWatcher(),
        MultiprocessingWatcher(),
        *(EntryPoints(*each) for each in _POOL_POINTS.items()),
    ]
    if all(spec in ("", "fallback:process") for spec in specs):
        watchers += (EntryPoints(*each) for each in _ENTRY_POINTS.items())
    if functions := [spec for spec in specs if spec.startswith("py:")]:
        from ._debugger import DebuggerWatcher
        from ._function_runs import FunctionRuns
        from ._wrappers import DynamoWatcher

        watchers += [DebuggerWatcher(), DynamoWatcher(), *map(FunctionRuns, functions)]
    return ModuleWatch(watchers)
