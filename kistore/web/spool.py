"""Lists of lines that grow with the store, and so are kept in a temporary file."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import groupby
from tempfile import TemporaryFile
from weakref import finalize

from kistore.batches import batched

_SORTED_AT_ONCE = 5000
_MOST_OPEN = 64
_BUFFER_BYTES = 8192


class Spool:
    """It can be read any number of times, by one reader at a time."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._file = TemporaryFile(buffering=_BUFFER_BYTES)  # noqa: SIM115
        finalize(self, self._file.close)
        self._count = 0
        for line in lines:
            self._file.write(f"{line}\n".encode())
            self._count += 1
        self._file.flush()

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        self._file.seek(0)
        for line in self._file:
            yield line[:-1].decode()


def sorted_set(lines: Iterable[str]) -> Spool:
    pieces: list[Spool] = []
    for batch in batched(lines, _SORTED_AT_ONCE):
        pieces.append(Spool(sorted(batch)))
        if len(pieces) == _MOST_OPEN:
            pieces = [Spool(union(*pieces))]
    return Spool(union(*pieces))


def union(*sorted_lines: Iterable[str]) -> Iterator[str]:
    return (line for line, _ in groupby(heapq.merge(*sorted_lines)))


def difference(sorted_lines: Iterable[str], sorted_others: Iterable[str]) -> Iterator[str]:
    others = iter(sorted_others)
    other = next(others, None)
    for line in sorted_lines:
        while other is not None and other < line:
            other = next(others, None)
        if line != other:
            yield line
