"""Turning hints, which may be any text, into distinct identifiers."""

from __future__ import annotations

import heapq
import keyword
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable


def identifier(hint: str) -> str:
    # Python normalises identifiers, so two that differ only before that are one.
    letters = unicodedata.normalize("NFKC", hint)
    name = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in letters)
    name = unicodedata.normalize("NFKC", name if name == letters else name.strip("_"))
    if not name.isidentifier():
        return f"v{name}"
    return f"{name}_" if keyword.iskeyword(name) or name[:2] == "__" == name[-2:] else name


class Names:
    """Gives out names, and gives the first of those that were returned again to the same hint."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = set(reserved)
        self._tried: Counter[str] = Counter()
        self._origins: dict[str, tuple[str, int]] = {}
        self._returned: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)

    def take(self, hint: str) -> str:
        stem = name = identifier(hint)
        if self._returned[stem]:
            return heapq.heappop(self._returned[stem])[1]
        while name in self._taken:
            self._tried[stem] += 1
            name = f"{stem}{'_' * stem[-1].isdigit()}{self._tried[stem] + 1}"
        self._taken.add(name)
        self._origins[name] = stem, self._tried[stem]
        return name

    def give_back(self, name: str) -> None:
        stem, number = self._origins[name]
        heapq.heappush(self._returned[stem], (number, name))
