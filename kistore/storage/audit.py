"""Judging a set of files, and the references between them."""

from collections.abc import Callable
from functools import cache, lru_cache

from kistore.manifests import kinds
from kistore.manifests.validation import Record
from kistore.storage import layout
from kistore.storage.inspection import fault, inspect
from kistore.storage.objects import Content
from kistore.views.checks import Fault, Verification, verdict


class Audit:
    """Collects what is wrong. `holds` says whether the store being judged has a file at a path."""

    def __init__(self, holds: Callable[[str], bool]) -> None:
        self.objects = 0
        self.faults: list[Fault] = []
        self.missing: set[str] = set()
        self._holds = holds
        self._found_as = lru_cache(maxsize=1 << 17)(self._find)

    def examine(self, path: str, mode: str, content: Content | None) -> Record | None:
        found = inspect(path, mode, content)
        if path not in layout.SUPPORT_FILES:
            self.objects += 1
        if isinstance(found, Fault):
            self.faults.append(found)
            return None
        if found:
            self._follow(path, found)
        return found

    def _follow(self, path: str, record: Record) -> None:
        for pointer, target in kinds.references(record.kind, record.spec):
            found = self._found_as(target, pointer.kinds)
            if found is None:
                self.missing.add(target)
            elif found not in pointer.kinds:
                message = kinds.wrong_kind(pointer, target, found)
                self.faults.append(fault("WRONG_KIND", path, message))

    def _find(self, digest: str, expected: tuple[str, ...]) -> str | None:
        order = _search_order(expected)
        return next((kind for kind in order if self._holds(layout.path_of(kind, digest))), None)

    def result(self, tolerated: frozenset[str]) -> Verification:
        return verdict(self.objects, self.faults, self.missing, tolerated)


@cache
def _search_order(expected: tuple[str, ...]) -> tuple[str, ...]:
    return (*expected, *(kind for kind in kinds.KINDS if kind not in expected))
