"""Every independent path to some objects.

Each reference to such an object gives a path, and whatever makes that reference goes by its best
name, however many aliases it has. But an object that is an entry of some collection has no name of
its own, so every way to it counts.
"""

from __future__ import annotations

from . import peek
from .keys import Keys
from .paths import Path
from .retainers import COLLECTION, GARBAGE, VARIABLE, Link, Linker
from .roots import Roots, Variable
from .steps import steps, unspellable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Iterable
    from typing import Any

_MOST_DETOURS = 3
_MOST_REFERRERS = 20  # an object with more is no private affair of one chain


class Names:
    def __init__(self, roots: Roots, keys: set[int], keep_secrets: bool) -> None:
        self._roots = roots
        self._parents = roots.heap.parents
        self._best = dict(roots.paths)
        self._detours: dict[int, list[Path]] = {key: [] for key in roots.paths}
        self._steps: dict[tuple[int, str, str], dict[int, list[Path]]] = {}
        self._linker = Linker(roots)
        for key in roots.cycles:
            self._best[key].links = (Link(GARBAGE, self._best[key].text, None, key),)

        self._referrers = roots.heap.referrers(keys)
        self.wanted = set(keys)
        self._want(id(each) for found in self._referrers.values() for each in found)
        self._sharers = roots.heap.referrers(self.wanted - keys - roots.paths.keys())
        for key, found in list(self._sharers.items()):
            if len(found) > _MOST_REFERRERS or peek.is_a(peek.object_at(key), type):
                del self._sharers[key]
        self._want(id(each) for found in self._sharers.values() for each in found)
        for root in self.wanted & roots.cycles.keys():
            self._want([id(roots.cycles[root])])
        self._keys = Keys(roots.own_files, map(self._parents.get, self.wanted), keep_secrets)
        self._cycles: dict[int, str] = {}

    def paths(self, key: int, ignored: Container[int] = ()) -> tuple[list[Path], list[Path]]:
        """To the object with this id: by the best names, and by detours that may add nothing.

        There are none if only C code refers to it.
        """
        found, detours = [], []
        for parent in self._referrers[key]:
            if id(parent) in ignored:
                continue
            found += self._step(parent, self._best_path(id(parent)), key)
            for start in self._detours_to(id(parent)):
                detours += self._step(parent, start, key)
        named = [path for path in found if not self._linker.is_incidental(path)]
        return [self._with_cycle(path) for path in named or found], detours

    def _detours_to(self, key: int) -> list[Path]:
        unknown = []
        while key not in self._detours:
            unknown.append(key)
            key = id(self._parents[key])
        for key in reversed(unknown):
            parent, best = self._parents[key], self._best_path(key)
            ways = [self._step(parent, start, key)[0] for start in self._detours[id(parent)]]
            has_name = all(link.kind == VARIABLE for link in best.links)
            has_name &= type(peek.object_at(key)) is not tuple  # which cannot be changed
            for other in self._sharers.get(key, ()):
                for way in self._step(other, self._best_path(id(other)), key):
                    is_entry = any(link.kind >= COLLECTION for link in way.links)
                    is_known = way.root not in self._roots.nameless
                    if way is not best and is_known and (is_entry or not has_name):
                        ways += [way] * (not self._linker.is_incidental(way))
            starts = {way.links[0].name if way.links else way.text: way for way in reversed(ways)}
            starts.pop(best.links[0].name if best.links else best.text, None)
            self._detours[key] = list(starts.values())[-_MOST_DETOURS:]
        return self._detours[key]

    def _want(self, keys: Iterable[int]) -> None:
        """Only steps that lead to one of the objects are worth spelling."""
        for key in keys:
            self.wanted.add(key)
            while (parent := self._parents.get(key)) is not None and id(parent) not in self.wanted:
                key = id(parent)
                self.wanted.add(key)

    def _best_path(self, key: int) -> Path:
        unnamed = []
        while key not in self._best:
            unnamed.append(key)
            key = id(self._parents[key])
        path = self._best[key]
        for key in reversed(unnamed):
            path = self._best[key] = self._step(self._parents[key], path, key)[0]
        return path

    def _step(self, parent: Any, path: Path, key: int) -> list[Path]:
        if path.sealed:
            return [path]
        known = self._steps.get((id(parent), path.text, path.how))
        if known is None:
            known = self._steps[id(parent), path.text, path.how] = {}
            is_variable = type(parent) is Variable
            for child, step in [] if is_variable else steps(parent, path, self.wanted, self._keys):
                if child in self.wanted:
                    way = self._linker.link(parent, path, child, step)
                    known.setdefault(child, []).append(way)
            for ways in known.values():
                ways.sort(key=lambda way: way.text.count("._"))
        if key not in known:
            step = path if type(parent) is Variable else unspellable(parent, path)
            known[key] = [self._linker.link(parent, path, key, step)]
        return known[key]

    def _with_cycle(self, path: Path) -> Path:
        root = path.root
        if root not in self._roots.cycles:
            return path
        if root not in self._cycles:
            last = self._roots.cycles[root]
            cycle = self._step(last, self._best_path(id(last)), root)[0]
            is_spelled = "kept by" not in cycle.how and cycle.text != self._best[root].text
            way_back = f": {cycle.text} leads back to it" if is_spelled else ""
            self._cycles[root] = f"garbage, waiting for the collector{way_back}"
        marked = path.then("", how=self._cycles[root])
        marked.sealed = path.sealed
        return marked
