"""Links: which benchmarks continue others, under a new name or on a new machine."""

from collections.abc import Hashable
from functools import cache

import orjson

from kistore.cache.rows import GroupRow
from kistore.cache.tables import GROUP
from kistore.manifests import kinds
from kistore.query.series import series_of
from kistore.query.snapshot import Snapshot
from kistore.query.timeline.readings import Place
from kistore.trust.rulings import CONTINUES

# Narrower ones come later, as they are told in terms of the wider ones.
LINKABLE = (
    kinds.OPERATION,
    kinds.IMPLEMENTATION,
    kinds.PROTOCOL,
    kinds.ENVIRONMENT,
    kinds.WORKLOAD,
    GROUP,
    kinds.RUN,
)


class Links:
    """Gives linked things one identity, which means nothing else."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._joined: dict[Hashable, Hashable] = {}
        self._case = cache(self._read_case)
        ends = [(s.spec["old"], s.spec["subject"]) for s in snapshot.evidence.in_force(CONTINUES)]
        self._links = [(self._kind(new), old, new) for old, new in ends]
        self._links = [link for link in self._links if link[0] == self._kind(link[1])]
        for wanted in LINKABLE:
            for _, *digests in (link for link in self._links if link[0] == wanted):
                old, new = (self._identity(wanted, digest) for digest in digests)
                if old != new:
                    self._joined[old] = new

    def _kind(self, digest: str) -> str | None:
        is_key = self._snapshot.tables.groups_of(GROUP, digest)
        return GROUP if is_key else self._snapshot.kind(digest)

    def same(self, thing: Hashable) -> Hashable:
        while thing in self._joined:
            thing = self._joined[thing]
        return thing

    def _identity(self, kind: str, digest: str) -> Hashable:
        if kind == kinds.IMPLEMENTATION:
            return self.same(series_of(self._snapshot, digest))
        if kind == kinds.WORKLOAD:
            return self.workload(digest)
        if kind not in (GROUP, kinds.RUN):
            return self.same(digest)
        group, run = self._snapshot.tables.group_named(digest), self._snapshot.tables.run(digest)
        series = series_of(self._snapshot, run.implementation) if run else ""
        place = Place(series, group.workload, group.protocol, group.environment)
        return self.benchmark(place) if run else self._group(place)

    def _read_case(self, workload: str) -> tuple[str, bytes]:
        spec = dict(self._snapshot.spec(workload) or {})
        return spec.pop("operationSpecDigest", workload), orjson.dumps(spec)

    def shape(self, workload: str) -> bytes:
        """All of it but its operation."""
        return self._case(workload)[1]

    def workload(self, digest: str) -> Hashable:
        operation, shape = self._case(digest)
        return self.same((self.same(operation), shape))

    def _group(self, place: Place) -> Hashable:
        parts = self.workload(place.workload), *map(self.same, place[2:])
        return self.same(parts)

    def benchmark(self, place: Place) -> Hashable:
        return self.same((self.same(place.series), self._group(place)))

    def groups(self) -> list[GroupRow]:
        """Those that may be joined to a group of another workload."""
        crossing = (kinds.OPERATION, kinds.WORKLOAD, GROUP, kinds.RUN)
        return [
            group
            for kind, *digests in self._links
            if kind in crossing
            for digest in digests
            for group in self._snapshot.tables.groups_of(kind, digest)
        ]
