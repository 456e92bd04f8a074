"""Answers by digest, remembered up to a limit."""

from collections.abc import Callable, Collection, Mapping
from typing import Generic, TypeVar

V = TypeVar("V")

_REMEMBERED = 20_000


class Memo(Generic[V]):
    """`fetch` answers for many digests at once, and leaves out those whose answer is `absent`."""

    def __init__(self, fetch: Callable[[list[str]], Mapping[str, V]], absent: V) -> None:
        self._fetch, self._absent = fetch, absent
        self._known: dict[str, V] = {}

    def __call__(self, digest: str) -> V:
        if digest not in self._known:
            self.load([digest])
        return self._known[digest]

    def load(self, digests: Collection[str]) -> None:
        """For digests that will be asked for in turn: one query is far quicker than many."""
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        if unknown := [digest for digest in digests if digest not in self._known]:
            found = self._fetch(unknown)
            self._known |= {digest: found.get(digest, self._absent) for digest in unknown}
