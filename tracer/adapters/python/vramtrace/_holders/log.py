"""Collects the chains that a round has found, and writes each with its retainer."""

from __future__ import annotations

from .._tracer import encode, native
from .chooser import Chooser
from .descriptions import NONE, Describer, Description
from .retainers import GARBAGE
from .roots import Variable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .blocks import Block, Blocks
    from .paths import Path

Tensor = tuple[bool, bool]  # whether it has a graph, and only one element


class Log:
    def __init__(self) -> None:
        self.per_parameter: set[Block] = set()
        self._chains: list[tuple[Block, Path, Tensor]] = []
        self._detours: list[tuple[Block, Path, Tensor]] = []

    def add(self, block: Block, path: Path, tensor: Tensor, *, is_detour: bool = False) -> None:
        (self._detours if is_detour else self._chains).append((block, path, tensor))

    def write(self, blocks: Blocks, describer: Describer) -> int:
        """Returns how many blocks have a holder."""
        chains = self._chains + self._detours
        chooser = Chooser((path, blocks.wanted[block]) for block, path, _ in chains)
        described: dict[object, Description] = {None: NONE}
        seen: set[tuple[Block, object]] = set()
        for number, (block, path, tensor) in enumerate(chains):
            link = chooser.retainer_of(path, blocks.wanted[block][0])
            key = link and link.identity()
            if number >= len(self._chains) and (block, key) in seen:
                continue
            seen.add((block, key))
            if link and key not in described:
                entries, remark = len(chooser.entries[key]), chooser.remarks[key]
                described[key] = describer.describe(link, entries, remark)
            texts = map(encode, (path.text, path.family, path.how))
            is_garbage = any(each.kind == GARBAGE for each in path.links)
            is_local = link is not None and type(link.owner) is Variable
            is_per_parameter = block in self.per_parameter and bool(link and link.is_one_model())
            traits = *tensor, is_garbage, is_local, is_per_parameter
            native["log_holder"](*block, *texts, described[key], *traits)
        return len({block for block, _, _ in chains})
