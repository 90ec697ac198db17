"""All that waits for a module to be executed."""

from __future__ import annotations

from . import _ENTRY_POINTS
from ._cupy import CupyWatcher
from ._entry_points import EntryPoints
from ._module_watch import ModuleWatch
from ._multiprocessing import MultiprocessingWatcher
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
    ]
    if all(spec in ("", "fallback:process") for spec in specs):
        watchers += map(EntryPoints, _ENTRY_POINTS)
    if functions := [spec for spec in specs if spec.startswith("py:")]:
        from ._debugger import DebuggerWatcher
        from ._function_runs import FunctionRuns
        from ._wrappers import DynamoWatcher

        watchers += [DebuggerWatcher(), DynamoWatcher(), *map(FunctionRuns, functions)]
    return ModuleWatch(watchers)
