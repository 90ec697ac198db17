"""Decides which keys a path may show. A string that the program only handles may be a secret."""

from __future__ import annotations

import sys
from contextlib import suppress
from types import CodeType

from . import frames, peek
from .paths import is_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

_LONGEST_KEY = 100
# A literal with more than these looks like a token, and not like a name.
_LONGEST_NAME = 48
_MOST_DIGITS = 4


class Keys:
    def __init__(self, own_files: list[str], owners: Iterable[object], keep_secrets: bool) -> None:
        """The program's code is those files, its running functions, and the owners' classes."""
        self._keep_secrets = keep_secrets
        self._words = set(filter(is_name, vars(sys)))  # the interpreter sets these, from C
        self._answers: dict[str, bool] = {}
        self._files: set[str] = set()
        self._unread = [script] if (script := peek.script()) else []
        self._uncompiled = [source.encode(errors="replace") for source in _sources_without_files()]
        for file in own_files:
            self.add_file(file)
        for frame in frames.running():
            self._learn(frame.f_code)
        for owner in {id(type(each)): each for each in owners}.values():
            for members in peek.class_namespaces(owner):
                self._words.update(filter(is_name, members))
                if type(module := members.get("__module__")) is str:
                    self.add_file(peek.loaded(module, "__file__"))

    def add_file(self, file: Any) -> None:
        if type(file) is str and file.endswith(".py") and file not in self._files:
            self._files.add(file)
            self._unread.append(file)
            self._answers.clear()

    def is_attribute(self, key: Any) -> bool:
        """Layers are often numbered as they are added."""
        if not is_name(key):
            return False
        stem = key.rstrip("0123456789")
        return self._is_shown(key) or (stem != key and _is_plain(key) and self._is_in_code(stem))

    def literal(self, key: Any) -> str | None:
        """The key's source text, if it is short and may be shown."""
        if not self._is_constant(key, depth=3):
            return None
        text = repr(key)
        return text if len(text) <= _LONGEST_KEY else None

    def _is_constant(self, key: Any, depth: int) -> bool:
        kind = type(key)
        if kind is tuple:
            is_small = depth > 0 and len(key) <= 16
            return is_small and all(self._is_constant(each, depth - 1) for each in key)
        if kind is int or kind is float:
            return bool(abs(key) < 1e100)
        if kind is str:
            return (key.isdigit() and len(key) < _MOST_DIGITS) or self._is_shown(key)
        return kind is bool or key is None or (kind is bytes and self._keep_secrets)

    def _is_shown(self, word: str) -> bool:
        if word not in self._answers:
            self._answers[word] = self._keep_secrets or (
                _is_plain(word) and _may_be_a_name(word) and self._is_in_code(word)
            )
        return self._answers[word]

    def _is_in_code(self, word: str) -> bool:
        if word in self._words:
            return True
        for name in self._unread:
            with suppress(OSError), open(name, "rb") as file:
                self._uncompiled.append(file.read())
        self._unread = []
        spelled = word.encode()
        for source in [each for each in self._uncompiled if spelled in each]:
            self._uncompiled.remove(source)
            with suppress(SyntaxError, ValueError):
                self._learn(compile(source, "", "exec", dont_inherit=True))
            if word in self._words:
                return True
        return False

    def _learn(self, code: CodeType) -> None:
        parts: list[Any] = [code]
        for part in parts:
            if type(part) is str:
                self._words.add(part)
            elif type(part) is CodeType:
                parts += part.co_names + part.co_varnames + part.co_consts
            elif type(part) is tuple or type(part) is frozenset:
                parts += part


def _is_plain(word: str) -> bool:
    digits = sum(map(str.isdigit, word))
    return word.isidentifier() and len(word) <= _LONGEST_NAME and digits <= _MOST_DIGITS


def _may_be_a_name(word: str) -> bool:
    """Python interns the names in code, so this spares nearly every other word the reading."""
    copy = word[:1] + word[1:]
    return len(word) == 1 or not word.isascii() or sys.intern(copy) is not copy


def _sources_without_files() -> list[str]:
    """Those of `python -c`, and a notebook's cells."""
    entries = (peek.loaded("linecache", "cache") or {}).values()
    cells = ["".join(each[2]) for each in entries if len(each) == 4 and each[1] is None]
    return cells + (sys.orig_argv[-len(sys.argv) :][:1] if sys.argv[:1] == ["-c"] else [])
