"""Finds the live block that an address lies in."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

Block = tuple[int, int]  # its space and address
Birth = tuple[int, int, int]  # its Python stack, the run that made it, and its place in the trace
Live = tuple[int, int, int, int, Birth]  # with its bytes, and whether its holders are wanted


class Blocks:
    def __init__(self, live: Iterable[Live]) -> None:
        self.wanted: dict[Block, Birth] = {}
        self._sizes: dict[Block, int] = {}
        self._moments: dict[Block, int] = {}
        self._starts: dict[int, list[int]] = {}  # by space, the innermost first
        for space, address, size, is_wanted, birth in sorted(
            live, key=lambda each: (-each[0], each[1])
        ):
            self._sizes[space, address] = size
            self._moments[space, address] = birth[2]
            self._starts.setdefault(space, []).append(address)
            if is_wanted:
                self.wanted[space, address] = birth

    def at(self, address: int) -> list[Block]:
        """The innermost block there, if it is wanted."""
        block = self._around(address)
        return [block] if block and block in self.wanted else []

    def made_before(self, address: int, moment: int) -> bool:
        block = self._around(address)
        return block is not None and self._moments[block] < moment

    def _around(self, address: int) -> Block | None:
        for space, starts in self._starts.items():
            start = address if (space, address) in self._sizes else _floor(starts, address)
            if start <= address < start + self._sizes[space, start]:
                return space, start
        return None


def _floor(starts: list[int], address: int) -> int:
    """The last start up to `address`, or else the first. Importing `bisect` can load a library."""
    low, high = 0, len(starts)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if starts[middle] <= address else (low, middle)
    return starts[low]
