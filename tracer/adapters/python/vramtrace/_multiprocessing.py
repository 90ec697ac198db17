"""Gives each child of multiprocessing its name in the trace."""

from __future__ import annotations

from . import _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any


class MultiprocessingWatcher:
    def may_want(self, code: CodeType) -> bool:
        return code.co_filename.endswith("multiprocessing/process.py")

    def wants(self, namespace: dict[str, Any]) -> bool:
        return namespace.get("__name__") == "multiprocessing.process"

    def step(self, namespace: dict[str, Any]) -> bool:
        if "BaseProcess" not in namespace:
            return False
        # Every start method enters the child here. Spawned ones skip the after-fork callbacks.
        bootstrap = namespace["BaseProcess"]._bootstrap

        def _bootstrap(self: Any, *arguments: object, **keywords: object) -> object:
            _tracer.name_worker(str(self.name))
            return bootstrap(self, *arguments, **keywords)

        namespace["BaseProcess"]._bootstrap = _bootstrap
        return True
