"""One search, from the live blocks to the records of who holds them."""

from __future__ import annotations

import gc
import sys

from .._tracer import encode, native
from . import peek, pointers
from .blocks import Block, Blocks
from .frames import Call
from .names import Names
from .pytorch import PyTorch
from .roots import Roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import CodeType
    from typing import Any

    from .paths import Path

# A thousand entries of a list may share one graph. This many of them are enough to show it.
_ALIKE = 4
# Some versions of Python freeze a few hundred objects of their own.
_FROZEN_BY_PYTHON = 1000
_FIRST_REACH = 20_000
_WIDENING = 16


def search(
    live: Iterable[tuple[int, int, int, int]],
    returning: tuple[int, CodeType] | None,
    keep_secrets: bool,
) -> bool:
    """Called by the library. Returns whether it saw all that PyTorch's tensors hold.

    It may be stopped at any time, so the first rounds look only near the program's own names.
    """
    blocks, calls = Blocks(live), [Call(*returning)] if returning else []
    reach = _FIRST_REACH
    while reach:
        _Round(blocks, calls, keep_secrets).search_nearby(reach)
        reach *= _WIDENING if reach * _WIDENING * 10 < sys.getallocatedblocks() else 0
    objects = _all_objects()  # first, so that it has none of the round's own
    last = _Round(blocks, calls, keep_secrets)
    last.search_all(objects)
    return last.pytorch.saw_everything


class _Round:
    """It knows the program's objects by id, as a reference of ours would hide garbage."""

    def __init__(self, blocks: Blocks, returning: list[Call], keep_secrets: bool) -> None:
        self._blocks = blocks
        self._returning = returning
        self._keep_secrets = keep_secrets
        self.pytorch = PyTorch(blocks)
        self._held: dict[int, list[tuple[Block, str, str]]] = {}
        self._graphs: dict[int, list[int]] = {}

    def search_nearby(self, reach: int) -> None:
        roots = Roots(reach)
        roots.walk_named(self._returning)
        if self._has_owners(roots.heap.visited):
            self._log_holders(roots)
            native["end_round"]()

    def search_all(self, objects: list[Any]) -> None:
        if self._has_owners(objects):
            roots = Roots()
            roots.walk_named(self._returning)
            roots.walk_held_by_c(each for each, _ in self.pytorch.carried.values())
            roots.walk_the_rest(objects)
            self._log_holders(roots)
            native["end_round"]()

    def _has_owners(self, objects: list[Any]) -> bool:
        with self.pytorch.undisturbed():
            self._find_owners(objects)
            self.pytorch.read_graphs()
        return bool(self._held) or any(node.blocks for node in self.pytorch.nodes.values())

    def _log_holders(self, roots: Roots) -> None:
        names = Names(roots, self._held.keys() | self._graphs.keys(), self._keep_secrets)
        self._log_direct_holders(names)
        self._log_graph_holders(names)

    def _find_owners(self, objects: list[Any]) -> None:
        tensor_classes = list(self.pytorch.tensor_classes())
        node_classes = list(self.pytorch.node_classes())
        classes = tensor_classes + node_classes
        tensors, nodes = set(map(id, tensor_classes)), set(map(id, node_classes))
        readers = {}
        for base, address_of, how in pointers.kinds():
            for each in peek.with_subclasses(base):
                classes.append(each)
                readers[id(each)] = address_of, how
        for each in peek.instances(objects, classes):
            kind = id(type(each))
            if kind in tensors:
                held, graphs = self.pytorch.read(each)
            elif kind in nodes:
                held, graphs = [], [self.pytorch.add_graph(each)]
            else:
                address_of, how = readers[kind]
                held, graphs = [(block, "", how) for block in self._blocks.at(address_of(each))], []
            if held:
                self._held[id(each)] = held
            if graphs:
                self._graphs[id(each)] = graphs

    def _log_direct_holders(self, names: Names) -> None:
        owners: dict[Block, set[int]] = {}
        for key, held in self._held.items():
            owners.setdefault(held[0][0], set()).add(key)
        for key, held in self._held.items():
            # A CuPy array refers to its memory pointer, and a view to its base: name the outer one.
            for path in names.paths(key, ignored=owners[held[0][0]]):
                if path.root in self.pytorch.carried:  # then the graph's owners are the holders
                    self.pytorch.carried[path.root][1].blocks += [block for block, _, _ in held]
                    continue
                for block, attribute, how in held:
                    _log(block, path.then("" if path.sealed else attribute, how=how))

    def _log_graph_holders(self, names: Names) -> None:
        visits: dict[tuple[str, int], int] = {}
        owners: list[tuple[Path, list[int]]] = []
        for key, graphs in self._graphs.items():
            for path in names.paths(key):
                if path.root in self.pytorch.carried:  # then it is a part of that graph
                    self.pytorch.carried[path.root][1].next += graphs
                else:
                    owners.append((path, graphs))
        for path, graphs in owners:
            holder = path.then("", how="through its autograd graph")
            waiting, seen = list(graphs), set()
            while waiting:
                node = waiting.pop()
                earlier = visits.get((path.family, node), 0)
                if node not in seen and earlier < _ALIKE:
                    seen.add(node)
                    visits[path.family, node] = earlier + 1
                    waiting += self.pytorch.nodes[node].next
                    for block in self.pytorch.nodes[node].blocks:
                        _log(block, holder)


def _log(block: Block, path: Path) -> None:
    native["log_holder"](*block, encode(path.text), encode(path.family), encode(path.how))


def _all_objects() -> list[Any]:
    objects = gc.get_objects()
    if gc.get_freeze_count() > _FROZEN_BY_PYTHON:
        # The collector does not list what gc.freeze() set aside, but other objects refer to it.
        known = set(map(id, objects))
        level = [*objects, sys.modules]
        while level:
            referents = filter(gc.is_tracked, gc.get_referents(*level))
            new = {id(each): each for each in referents if id(each) not in known}
            known.update(new)
            level = list(new.values())
            objects += level
    return objects
