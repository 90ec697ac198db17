"""One search, from the live blocks to the records of who holds them."""

from __future__ import annotations

import gc
import sys

from .. import _tracer
from .._tracer import PYTORCH
from . import peek, pointers
from .blocks import Block, Blocks
from .deadline import SECONDS, Deadline, OutOfTime
from .pytorch import PyTorch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from types import CodeType
    from typing import Any

    from .names import Names
    from .paths import Path

# A thousand entries of a list may share one graph. This many of them are enough to show it.
_ALIKE = 4
# Some versions of Python freeze a few hundred objects of their own.
_FROZEN_BY_PYTHON = 1000


def search(blocks: Blocks, returning: Sequence[tuple[int, CodeType]]) -> None:
    found: dict[int, list[tuple[int, str, str, str]]] = {}
    if any(space == PYTORCH for space, _ in blocks.wanted):
        found[PYTORCH] = []
    complete = False
    try:
        deadline = Deadline()
        objects = _all_objects(deadline)  # first, so that it has none of the search's own
        run = _Search(blocks, deadline)
        for (space, address), path, family, how in run.holders(objects, returning):
            found.setdefault(space, []).append((address, path, family, how))
        complete = run.pytorch.saw_everything
    except OutOfTime:
        _tracer.note("holders", f"The search for holders was stopped after {SECONDS} seconds.")
    for space, holders in found.items():
        # Elsewhere, any object might hold a block by an address that we cannot recognise.
        _tracer.record_search(space, dict.fromkeys(holders), complete=complete and space == PYTORCH)


class _Search:
    """It knows the program's objects by id, as a reference of ours would hide garbage."""

    def __init__(self, blocks: Blocks, deadline: Deadline) -> None:
        self._blocks = blocks
        self._deadline = deadline
        self.pytorch = PyTorch(blocks, self._deadline)
        self._held: dict[int, list[tuple[Block, str, str]]] = {}
        self._graphs: dict[int, list[int]] = {}

    def holders(
        self, objects: list[Any], returning: Sequence[tuple[int, CodeType]]
    ) -> Iterator[tuple[Block, str, str, str]]:
        with self.pytorch.undisturbed():
            self._find_owners(objects)
            self.pytorch.read_graphs()
        if not self._held and not any(node.blocks for node in self.pytorch.nodes.values()):
            return

        from .frames import Call
        from .names import Names
        from .roots import Roots

        roots = Roots(self._deadline)
        roots.walk_named(objects, [Call(*each) for each in returning])
        roots.walk_held_by_c(each for each, _ in self.pytorch.carried.values())
        roots.walk_the_rest(objects)
        names = Names(roots, self._held.keys() | self._graphs.keys(), self._deadline)
        yield from self._direct_holders(names)
        yield from self._graph_holders(names)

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
        for each in _tracer.instances(objects, classes):
            self._deadline.check()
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

    def _direct_holders(self, names: Names) -> Iterator[tuple[Block, str, str, str]]:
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
                    yield _record(block, path.then("" if path.sealed else attribute, how=how))

    def _graph_holders(self, names: Names) -> Iterator[tuple[Block, str, str, str]]:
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
                self._deadline.check()
                node = waiting.pop()
                earlier = visits.get((path.family, node), 0)
                if node not in seen and earlier < _ALIKE:
                    seen.add(node)
                    visits[path.family, node] = earlier + 1
                    waiting += self.pytorch.nodes[node].next
                    for block in self.pytorch.nodes[node].blocks:
                        yield _record(block, holder)


def _record(block: Block, path: Path) -> tuple[Block, str, str, str]:
    return block, path.text, path.family, path.how


def _all_objects(deadline: Deadline) -> list[Any]:
    objects = gc.get_objects()
    if gc.get_freeze_count() > _FROZEN_BY_PYTHON:
        # The collector does not list what gc.freeze() set aside, but other objects refer to it.
        known = set(map(id, objects))
        level = [*objects, sys.modules]
        while level:
            deadline.check()
            referents = filter(gc.is_tracked, gc.get_referents(*level))
            new = {id(each): each for each in referents if id(each) not in known}
            known.update(new)
            level = list(new.values())
            objects += level
    return objects
