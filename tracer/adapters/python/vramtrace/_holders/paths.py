"""A chain of references, spelled as the user would type it."""

from __future__ import annotations

from keyword import iskeyword

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .retainers import Link

_LONGEST = 400


class Path:
    __slots__ = ("family", "how", "links", "root", "sealed", "stands_for", "text")

    def __init__(self, text: str, family: str = "", how: str = "", root: int = 0) -> None:
        self.text = text
        self.family = family or text
        self.how = how
        self.root = root  # the id of the object that it starts from
        self.links: tuple[Link, ...] = ()  # the places on the way where it could be cut
        self.sealed = False  # Python has no syntax for the rest of the way
        # A dict of attributes stands for their owner, and a variable's cell for the variable.
        self.stands_for: Path | None = None

    def then(self, after: str, family: str = "", *, before: str = "", how: str = "") -> Path:
        if len(self.text) > _LONGEST:
            return self.seal("deep inside it")
        text, family = before + self.text + after, before + self.family + (family or after)
        path = Path(text, family, join(self.how, how), self.root)
        path.links = self.links
        return path

    def seal(self, how: str) -> Path:
        path = Path(self.text, self.family, join(self.how, how), self.root)
        path.sealed, path.links = True, self.links
        return path

    def standing_for(self, other: Path) -> Path:
        self.stands_for = other
        return self

    def attribute(self, name: str) -> Path:
        return self.then(f".{name}")

    def index(self, index: object) -> Path:
        return self.then(f"[{index}]", "[*]")

    def nth(self, index: int, view: str = "") -> Path:
        return self.then(f"{view})", before="list(").index(index)


def join(first: str, second: str) -> str:
    return f"{first}; {second}" if first and second and first != second else first or second


def is_name(key: Any) -> bool:
    return type(key) is str and key.isidentifier() and not iskeyword(key)
