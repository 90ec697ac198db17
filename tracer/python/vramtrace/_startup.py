"""What libvramtrace.so calls while the interpreter starts."""

from __future__ import annotations

import atexit

from . import _failures, _searches, _tracer
from ._module_watch import ModuleWatch
from ._test_frameworks import PytestWatcher, UnittestWatcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ._module_watch import Watcher


def start(specs: str, native: dict[str, Callable[..., Any]]) -> tuple[Callable[..., None], ...]:
    """Returns what to call before code is executed, at an uncaught exception, and at a shortage."""
    _tracer.native = native
    atexit.register(_tracer.mark_phase, _tracer.SHUTDOWN)
    atexit.register(_searches.at_exit)
    watchers: list[Watcher] = [PytestWatcher(), UnittestWatcher()]
    for spec in dict.fromkeys(specs.split(";")):
        if spec.startswith("py:"):
            from ._function_runs import FunctionRuns

            watchers.append(FunctionRuns(spec))
    return ModuleWatch(watchers).on_exec, _failures.on_uncaught, _searches.at_shortage
