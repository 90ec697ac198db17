"""Notices CuPy as it is imported, and announces the blocks of its memory pools.

CuPy keeps its memory hooks in a `threading.local` that Python code cannot reach. So while that is
made, a subclass stands in, whose `__init__` Python runs on each thread's first use of it. That
covers threads that began earlier, and those that Python did not start.
"""

from __future__ import annotations

import sys

from .. import _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType
    from typing import Any

_HOOKS_MODULE = "cupy.cuda.memory_hook"


class CupyWatcher:
    def may_want(self, code: CodeType) -> bool:
        return code.co_filename.endswith("cupy/__init__.py")

    def wants(self, namespace: dict[str, Any]) -> bool:
        return namespace.get("__name__") == "cupy"

    def step(self, namespace: dict[str, Any]) -> bool:
        waiting = any(isinstance(finder, _HooksImporter) for finder in sys.meta_path)
        if not waiting and _HOOKS_MODULE not in sys.modules:
            sys.meta_path.insert(0, _HooksImporter())
        return True


class _HooksImporter:
    """Finds and loads that one module as Python would have, and leaves no trace of itself."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _HOOKS_MODULE:
            return None
        # A new list, as another thread may be going through the old one.
        others = [finder for finder in sys.meta_path if finder is not self]
        sys.meta_path = others
        for finder in others:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                self._loader: Any = spec.loader
                spec.loader = self  # type: ignore[assignment]
                return spec
        return None

    def create_module(self, spec: ModuleSpec) -> Any:
        return self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        import threading

        module.__loader__ = module.__spec__.loader = self._loader
        plain_local = threading.local
        hook = None
        stood_in = False
        is_finalizing = sys.is_finalizing

        class HookedLocal(threading.local):
            def __init__(self) -> None:
                nonlocal stood_in
                stood_in = True
                # At the very end Python makes it anew, when the module is already empty.
                if hook is not None and not is_finalizing():
                    module.get_memory_hooks()[hook.name] = hook

        threading.local = HookedLocal
        try:
            self._loader.exec_module(module)
        finally:
            threading.local = plain_local
        if not stood_in or not hasattr(module, "get_memory_hooks"):
            _tracer.gap(
                "opaque-pool",
                "This CuPy keeps its memory hooks in an unknown way, so its pool hides its arrays. "
                "To see them, call cupy.cuda.set_allocator(None).",
            )
            return
        hook = _make_hook(module.MemoryHook)
        module.get_memory_hooks()[hook.name] = hook


def _make_hook(base: Any) -> Any:
    handed_out = _tracer.native["cupy_handed_out"]
    taken_back = _tracer.native["cupy_taken_back"]

    class Hook(base):  # type: ignore[misc]
        name = "vramtrace"

        def malloc_postprocess(self, *, mem_ptr: int, mem_size: int, **_: object) -> None:
            handed_out(mem_ptr, mem_size)

        def free_preprocess(self, *, mem_ptr: int, **_: object) -> None:
            taken_back(mem_ptr)

    return Hook()
