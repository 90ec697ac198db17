"""Walks the interpreter's objects breadth first, and remembers who refers to whom."""

from __future__ import annotations

from collections import deque
from itertools import compress, islice

from .._tracer import native
from . import peek

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

_CONTAINERS: tuple[Any, ...] = (list, deque, dict, set, frozenset)


class Heap:
    def __init__(self, reach: int = 0) -> None:
        """With a `reach`, it visits about that many objects, and lists them in `visited`."""
        self.visited: list[object] = []
        self.parents: dict[int, Any] = {}  # by id, the first referrer found; None for a root
        self._reach = reach
        self._level: list[object] = []
        # The other references, in two columns.
        self._referents: list[int] = []
        self._referrers: list[object] = []

    def reserve(self, key: int) -> bool:
        """Makes a root of the object with this id, unless the walk has already come to it."""
        if key in self.parents:
            return False
        self.parents[key] = None
        return True

    def enter(self, objects: Iterable[object]) -> None:
        self._level += objects

    def refer(self, referrer: object, referent: object) -> None:
        """A reference that the collector does not report."""
        if id(referent) in self.parents:
            self._referents.append(id(referent))
            self._referrers.append(referrer)
        else:
            self.parents[id(referent)] = referrer
            self._level.append(referent)

    def descend(self) -> None:
        """Goes one level further. Nearly all of a search's time is spent here."""
        level, self._level = self._level, []
        if not self._reach:
            self._note_children(level, level)
            return
        for parent in level:
            self.visited.append(parent)
            if len(self.parents) <= self._reach:
                self._note_children([parent], [self._ends_of(parent)])

    def _note_children(self, level: list[object], sources: list[object]) -> None:
        """What each source refers to counts as a child of the object at its place in `level`."""
        native["descend"](
            level, sources, self.parents, self._level, self._referents, self._referrers
        )

    def _ends_of(self, parent: Any) -> object:
        """Of a large container. Anything else is taken whole."""
        width = self._reach // 100
        for base in _CONTAINERS if peek.is_a(parent, _CONTAINERS) else ():
            if peek.is_a(parent, base) and base.__len__(parent) > 2 * width:
                items = dict.values(parent) if base is dict else parent
                kind = type(items) if base is dict else base
                ends = [vars(kind).get(each) for each in ("__iter__", "__reversed__")]
                chosen = [each for end in ends if end for each in islice(end(items), width)]
                return chosen[::-1]  # as a list tells of its last entry first
        return parent

    def finish(self) -> None:
        while self._level:
            self.descend()

    def referrers(self, keys: set[int]) -> dict[int, list[Any]]:
        """All the objects that refer to each of these."""
        if not keys:
            return {}
        found: dict[int, dict[int, object]] = {key: {} for key in keys}
        for key in keys:
            if (parent := self.parents.get(key)) is not None:
                found[key][id(parent)] = parent
        others = zip(self._referents, self._referrers, strict=True)
        for key, parent in compress(others, map(keys.__contains__, self._referents)):
            found[key][id(parent)] = parent
        return {key: list(parents.values()) for key, parents in found.items()}
