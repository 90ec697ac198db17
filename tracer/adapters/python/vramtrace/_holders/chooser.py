"""Picks the link of each path that the user must change, by when its entries' blocks were made."""

from __future__ import annotations

from copy import copy

from . import peek
from .retainers import COLLECTION, FAILURE, FUNCTION_CACHE, GARBAGE, VARIABLE, Link

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from .blocks import Birth
    from .paths import Path

# A container gains entries, or else its entries gain blocks, as the layers of a model may.
_BY_ENTRIES, _WITHIN = 1, 2


class Chooser:
    def __init__(self, chains: Iterable[tuple[Path, Birth]]) -> None:
        """Each path comes with the birth of the block at its end."""
        self.entries: dict[object, set[int]] = {}
        self.remarks: dict[object, str] = {}  # which only some of the ways to a link may know
        births: dict[tuple[object, int], set[tuple[int, int, int]]] = {}
        paths = []
        for path, (stack, run, moment) in chains:
            paths.append((path, stack))
            for link in path.links:
                key = link.identity()
                self.entries.setdefault(key, set()).add(link.entry)
                self.remarks[key] = self.remarks.get(key) or link.remark
                if link.kind != VARIABLE:
                    births.setdefault((key, stack), set()).add((moment, run, link.entry))
        # By link and stack. A stack that tells nothing goes by the one with the most blocks.
        self._growth: dict[tuple[object, int | None], int] = {}
        for (key, stack), alike in sorted(births.items(), key=lambda each: len(each[1])):
            if growth := _growth_of(sorted(alike)):
                self._growth[key, stack] = self._growth[key, None] = growth
        self._merged = self._merge_siblings(paths)

    def retainer_of(self, path: Path, stack: int) -> Link | None:
        """The outermost link in which like blocks pile up, or else a cache, or else the first."""
        if link := self._pile_of(path, stack):
            return self._merged.get(link.identity(), link)
        for link in path.links:
            if path.links[0].kind != GARBAGE and (
                link.kind == FUNCTION_CACHE or link.most_entries()
            ):
                return link
        alike = [link for link in path.links if link.name == path.links[0].name]
        if not alike:
            return None
        is_first = alike[0].kind == GARBAGE or self._how_it_grows(alike[-1], stack) == _WITHIN
        return alike[0 if is_first else -1]

    def _how_it_grows(self, link: Link, stack: int) -> int | None:
        key = link.identity()
        return self._growth.get((key, stack)) or self._growth.get((key, None))

    def _pile_of(self, path: Path, stack: int) -> Link | None:
        for link in path.links:
            if link.kind >= FAILURE or self._how_it_grows(link, stack) == _BY_ENTRIES:
                return link
        return None

    def _merge_siblings(self, paths: list[tuple[Path, int]]) -> dict[object, Link]:
        """A list in each layer of a model, or for each key of a dict, is one thing to change."""
        groups: dict[object, dict[object, tuple[Link, Link]]] = {}
        for path, stack in paths:
            link = self._pile_of(path, stack)
            if not link or link.kind != COLLECTION:
                continue
            outer = link
            for each in path.links[: path.links.index(link)]:
                if each.kind == COLLECTION and len(self.entries[each.identity()]) > 1:
                    outer = each
            if link.instance is not None:
                group: object = id(type(link.instance)), link.name.rpartition(".")[2]
            elif self._how_it_grows(outer, stack) == _WITHIN:
                group = outer.identity(), _tail(link, outer)
            else:
                continue
            groups.setdefault(group, {}).setdefault(link.identity(), (link, outer))
        merged = {}
        for members in groups.values():
            if len(members) > 1:
                whole = _as_one(list(members.values()))
                merged.update(dict.fromkeys(members, whole))
        return merged


def _growth_of(births: list[tuple[int, int, int]]) -> int | None:
    """From the moment, run and entry of each block that one stack made, the oldest first."""
    latest = {entry: moment for moment, _, entry in births}
    runs = {run for _, run, _ in births}
    if len(runs) < 2 and runs != {0}:
        return None
    if len(latest) == 1:
        return _WITHIN if len(births) > 2 else None
    earliest = {entry: moment for moment, _, entry in reversed(births)}
    middle = births[(len(births) - 1) // 2][0]
    do_all_last = max(earliest.values()) <= middle < min(latest.values())
    return _WITHIN if do_all_last else _BY_ENTRIES


def _tail(link: Link, outer: Link) -> str:
    """Its own key, unless it is itself an entry of `outer`."""
    return "" if link.owner is outer.holder else "[" + link.name.rpartition("[")[2]


def _as_one(members: list[tuple[Link, Link]]) -> Link:
    """Each comes with the collection that has it and its like."""
    first, outer = members[0]
    if first.instance is None and not first.most_entries() and not _tail(first, outer):
        return outer
    whole = copy(first)
    whole.siblings = [link for link, _ in members[1:]]
    if first.instance is None:
        whole.name, whole.owner = f"{outer.name}[*]{_tail(first, outer)}", outer.owner
    else:
        whole.name = f"{peek.type_name(first.instance)}.{first.name.rpartition('.')[2]}"
    return whole
