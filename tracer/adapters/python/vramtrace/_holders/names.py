"""Every independent path to some objects.

Each reference to such an object gives a path, and whatever makes that reference goes by its one
best name. So cutting the last step of every path releases the object, however many aliases the
containers have. A tuple cannot be changed, so each reference to it counts too.
"""

from __future__ import annotations

from .keys import Keys
from .paths import Path
from .roots import Roots, Variable
from .steps import steps, unspellable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Iterable
    from typing import Any


class Names:
    def __init__(self, roots: Roots, keys: set[int], keep_secrets: bool) -> None:
        self._roots = roots
        self._parents = roots.heap.parents
        self._best = dict(roots.paths)
        self._steps: dict[tuple[int, str, str], dict[int, list[Path]]] = {}

        self._referrers = roots.heap.referrers(keys)
        holding = [each for found in self._referrers.values() for each in found]
        self._aliases = roots.heap.referrers({id(each) for each in holding if type(each) is tuple})
        holding += [each for found in self._aliases.values() for each in found]
        self._wanted = set(keys)
        self._want(map(id, holding))
        for root in self._wanted & roots.cycles.keys():
            self._want([id(roots.cycles[root])])
        self._keys = Keys(roots.own_files, map(self._parents.get, self._wanted), keep_secrets)
        self._cycles: dict[int, str] = {}

    def paths(self, key: int, ignored: Container[int] = ()) -> list[Path]:
        """To the object with this id. There are none if only C code refers to it."""
        found = []
        for parent in self._referrers[key]:
            if id(parent) in ignored:
                continue
            aliases = self._aliases.get(id(parent), [])
            starts = [
                path
                for each in aliases
                for path in self._step(each, self._best_path(id(each)), id(parent))
            ]
            for start in starts or [self._best_path(id(parent))]:
                found += self._step(parent, start, key)
        # A frame's copy of its locals, and pytest's temporaries, go when the locals themselves do.
        named = [
            path for path in found if "@py_" not in path.text and "frame object" not in path.how
        ]
        return [self._with_cycle(path) for path in named or found]

    def _want(self, keys: Iterable[int]) -> None:
        """Only steps that lead to one of the objects are worth spelling."""
        for key in keys:
            self._wanted.add(key)
            while (parent := self._parents.get(key)) is not None and id(parent) not in self._wanted:
                key = id(parent)
                self._wanted.add(key)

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
        if path.sealed or type(parent) is Variable:
            return [path]
        known = self._steps.get((id(parent), path.text, path.how))
        if known is None:
            known = self._steps[id(parent), path.text, path.how] = {}
            for child, step in steps(parent, path, self._wanted, self._keys):
                known.setdefault(child, []).append(step)
            for ways in known.values():
                ways.sort(key=lambda way: way.text.count("._"))
        return known.get(key) or [unspellable(parent, path)]

    def _with_cycle(self, path: Path) -> Path:
        root = path.root
        if root not in self._roots.cycles:
            return path
        if root not in self._cycles:
            last = self._roots.cycles[root]
            cycle = self._step(last, self._best_path(id(last)), root)[0]
            way_back = "" if "kept by" in cycle.how else f": {cycle.text} leads back to it"
            self._cycles[root] = f"garbage, waiting for the collector{way_back}"
        marked = path.then("", how=self._cycles[root])
        marked.sealed = path.sealed
        return marked
