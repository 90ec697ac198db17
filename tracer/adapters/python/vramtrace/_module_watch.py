"""Steps through a module's top-level code, to act the moment that a name is defined.

A script defines its function and calls it within one execution, so an import hook would come too
late. Tracing is on only while such a module runs, and only until the name appears.
"""

from __future__ import annotations

from . import _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType, FrameType
    from typing import Any, Protocol

    class Watcher(Protocol):
        def may_want(self, code: CodeType) -> bool:
            """A quick guess from the module's code alone."""

        def wants(self, namespace: dict[str, Any]) -> bool:
            """Whether this is the module."""

        def step(self, namespace: dict[str, Any]) -> bool:
            """Called between the module's statements. Returns True when it has seen enough."""


class ModuleWatch:
    def __init__(self, watchers: Sequence[Watcher]) -> None:
        self._watchers = watchers

    def on_exec(self, code: Any) -> None:
        if getattr(code, "co_name", None) != "<module>":
            return
        watchers = [watcher for watcher in self._watchers if watcher.may_want(code)]
        if watchers:
            _tracer.step_through(code, _Stepper(watchers))


class _Stepper:
    def __init__(self, watchers: list[Watcher]) -> None:
        self._waiting = watchers
        self._has_begun = False

    def __call__(self, frame: FrameType) -> bool:
        if not self._has_begun:
            self._has_begun = True
            self._waiting = [each for each in self._waiting if each.wants(frame.f_globals)]
        self._waiting = [each for each in self._waiting if not _step(each, frame.f_globals)]
        return not self._waiting


def _step(watcher: Watcher, namespace: dict[str, Any]) -> bool:
    try:
        return watcher.step(namespace)
    except Exception as error:
        _tracer.excuse(error)
        return True
