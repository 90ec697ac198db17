"""One search, from the live blocks to the records of who holds them."""

from __future__ import annotations

import gc
import sys
from contextlib import suppress

from .._tracer import native
from . import parameters, peek, pointers
from .blocks import Block, Blocks, Live
from .descriptions import Describer
from .frames import Call
from .log import Log
from .names import Names
from .paths import Path
from .pytorch import PyTorch
from .retainers import GARBAGE, Link
from .roots import Roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import CodeType
    from typing import Any

# A thousand entries of a list may share one graph. This many of them are enough to show it.
_ALIKE = 4
# Some versions of Python freeze a few hundred objects of their own.
_FROZEN_BY_PYTHON = 1000
_FIRST_REACH = 20_000
_WIDENING = 16


def search(
    live: Iterable[Live],
    returning: tuple[int, CodeType] | None,
    only_nearby: bool,
    keep_secrets: bool,
) -> bool:
    """Called by the library. Returns whether it saw all that PyTorch's tensors hold.

    It may be stopped at any time, so the first rounds look only near the program's own names.
    """
    blocks, calls = Blocks(live), [Call(*returning)] if returning else []
    reach = _FIRST_REACH
    while reach:
        found = _Round(blocks, calls, keep_secrets).search_nearby(reach)
        if only_nearby and (2 * found > len(blocks.wanted) or reach > _FIRST_REACH):
            return False
        is_much_less = reach * _WIDENING * 10 < sys.getallocatedblocks()
        reach *= _WIDENING if is_much_less or only_nearby else 0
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
        self._scalars: set[int] = set()
        self._log = Log()

    def search_nearby(self, reach: int) -> int:
        """Returns how many blocks have a holder."""
        roots = Roots(reach)
        roots.walk_named(self._returning, favours_user=reach > _FIRST_REACH)
        return self._log_holders(roots) if self._has_owners(roots.heap.visited) else 0

    def search_all(self, objects: list[Any]) -> None:
        if self._has_owners(objects):
            roots = Roots()
            roots.walk_named(self._returning)
            roots.walk_held_by_c(each for each, _ in self.pytorch.carried.values())
            roots.walk_the_rest(objects)
            self._log_holders(roots)

    def _has_owners(self, objects: list[Any]) -> bool:
        with self.pytorch.undisturbed():
            self._find_owners(objects)
            self.pytorch.read_graphs()
        return bool(self._held) or any(node.blocks for node in self.pytorch.nodes.values())

    def _log_holders(self, roots: Roots) -> int:
        names = Names(roots, self._held.keys() | self._graphs.keys(), self._keep_secrets)
        self._log_direct_holders(names)
        self._log_graph_holders(names)
        found = self._log.write(self._blocks, Describer(roots.heap.parents, names.wanted))
        native["end_round"]()
        return found

    def _find_owners(self, objects: list[Any]) -> None:
        tensor_classes = list(self.pytorch.tensor_classes())
        node_classes = list(self.pytorch.node_classes())
        optimizer_classes = peek.with_subclasses(parameters.optimizer_class())
        classes = tensor_classes + node_classes + optimizer_classes
        optimizers, of_optimizers = [], set(map(id, optimizer_classes))
        tensors, nodes = set(map(id, tensor_classes)), set(map(id, node_classes))
        readers = {}
        for base, addresses_of, how in pointers.kinds():
            for each in peek.with_subclasses(base):
                classes.append(each)
                readers[id(each)] = addresses_of, how
        for each in peek.instances(objects, classes):
            kind = id(type(each))
            if kind in of_optimizers:
                optimizers.append(each)
                continue
            if kind in tensors:
                held, graphs = self.pytorch.read(each)
                if graphs and self.pytorch.is_scalar(each):
                    self._scalars.add(id(each))
            elif kind in nodes:
                held, graphs = [], [self.pytorch.add_graph(each)]
            else:
                addresses_of, how = readers[kind]
                held, graphs = [], []
                with suppress(Exception):  # as for an array that was deleted, or donated
                    blocks = {
                        block
                        for address in addresses_of(each)
                        for block in self._blocks.at(address)
                    }
                    held = [(block, "", how) for block in sorted(blocks)]
            if held:
                self._held[id(each)] = held
            if graphs:
                self._graphs[id(each)] = graphs
        for key in pointers.shards_of(map(peek.object_at, self._held)):
            self._held.pop(key, None)
        self._log.per_parameter = parameters.blocks_of_old_parameters(
            self.pytorch, optimizers, self._blocks
        )

    def _log_direct_holders(self, names: Names) -> None:
        owners: dict[Block, set[int]] = {}
        for key, held in self._held.items():
            owners.setdefault(held[0][0], set()).add(key)
        for key, held in self._held.items():
            # A CuPy array refers to its memory pointer, and a view to its base: name the outer one.
            paths, detours = names.paths(key, ignored=owners[held[0][0]])
            tensor = key in self._graphs, key in self._scalars
            for number, path in enumerate(paths + detours):
                if path.root in self.pytorch.carried:  # then the graph's owners are the holders
                    self.pytorch.carried[path.root][1].blocks += [block for block, _, _ in held]
                    continue
                for block, attribute, how in held:
                    way = path.then("" if path.sealed else attribute, how=how)
                    self._log.add(block, way, tensor, is_detour=number >= len(paths))

    def _log_graph_holders(self, names: Names) -> None:
        owners: list[tuple[Path, int, bool]] = []
        in_graphs: list[tuple[Path, int]] = []
        for key, graphs in self._graphs.items():
            paths, detours = names.paths(key)
            for number, path in enumerate(paths + detours):
                if path.root in self.pytorch.carried:  # then it is a part of that graph
                    self.pytorch.carried[path.root][1].next += graphs
                    in_graphs += [(path, key)] * (path.root in graphs)
                else:
                    attribute = ".grad" * self.pytorch.of_gradients.issuperset(graphs)
                    way = path.then(
                        "" if path.sealed else attribute, how="through its autograd graph"
                    )
                    owners.append((way, key, number >= len(paths)))
        visits: dict[tuple[str, int], int] = {}
        for path, key, is_detour in owners:
            self._log_graph(path, key, visits, is_detour)
        owned = {node for _, node in visits}
        for path, key in in_graphs:
            if path.root not in owned:
                self._log_graph(_as_cycle(path, peek.object_at(path.root)), key, visits, False)

    def _log_graph(
        self, path: Path, key: int, visits: dict[tuple[str, int], int], is_detour: bool
    ) -> None:
        waiting, seen = list(self._graphs[key]), set()
        while waiting:
            node = waiting.pop()
            earlier = visits.get((path.family, node), 0)
            if node not in seen and earlier < _ALIKE:
                seen.add(node)
                visits[path.family, node] = earlier + 1
                waiting += self.pytorch.nodes[node].next
                for block in self.pytorch.nodes[node].blocks:
                    self._log.add(block, path, (True, key in self._scalars), is_detour=is_detour)


def _as_cycle(path: Path, context: object) -> Path:
    """From an autograd node that nothing owns, to an output that it keeps of its own."""
    name = peek.type_name(context)
    way = name + path.text.removeprefix(f"<{name} object>").removeprefix(name)
    how = f"garbage, waiting for the collector: {way}.grad_fn leads back to that context"
    cycle = Path(way, how=how)
    cycle.links = (Link(GARBAGE, name, None, path.root),)
    return cycle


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
