"""All that waits for a module to be executed."""

from __future__ import annotations

from ._entry_points import read_table
from ._module_watch import ModuleWatch
from ._multiprocessing import MultiprocessingWatcher
from ._pools.cupy import CupyWatcher
from ._test_frameworks import PytestWatcher, UnittestWatcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._module_watch import Watcher


def module_watch(specs: list[str]) -> ModuleWatch:
    finds_runs = all(spec in ("", "fallback:process") for spec in specs)
    watchers: list[Watcher] = [
        PytestWatcher(),
        UnittestWatcher(),
        CupyWatcher(),
        MultiprocessingWatcher(),
        *(each for each in read_table() if finds_runs or not each.begins_runs()),
    ]
    if functions := [spec for spec in specs if spec.startswith("py:")]:
        from ._debugger import DebuggerWatcher
        from ._function_runs import FunctionRuns
        from ._wrappers import DynamoWatcher

        watchers += [DebuggerWatcher(), DynamoWatcher(), *map(FunctionRuns, functions)]
    return ModuleWatch(watchers)
