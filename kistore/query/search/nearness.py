"""How far a workload is from the axes, shape and dtype that were asked for."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from kistore.batches import batched
from kistore.manifests import kinds
from kistore.query.search.conditions import fields_of, fits
from kistore.query.search.facets import of_spec
from kistore.query.search.language import AXIS, Term
from kistore.query.search.values import RELATIONS
from kistore.query.snapshot import Snapshot
from kistore.results.search import WorkloadGap

OF_WORKLOAD = (AXIS, "shape", "dtype")
# Distances are in doublings. Another dtype is further than any likely size; no value, further yet.
OTHER_KIND, NOT_STATED = 32.0, 64.0

_READ_AT_ONCE = 1000


def distances(snapshot: Snapshot, workloads: list[str], needs: Sequence[Term]) -> dict[str, float]:
    found: dict[str, float] = {}
    for batch in batched(dict.fromkeys(workloads), _READ_AT_ONCE):
        snapshot.stored.load(batch)
        found |= {each: sum(far for far, _ in gaps(snapshot, each, needs)) for each in batch}
    return found


def gaps(
    snapshot: Snapshot, workload: str, needs: Sequence[Term]
) -> Iterator[tuple[float, WorkloadGap]]:
    """Each need that a workload does not meet, with how far off its closest value is."""
    spec = snapshot.spec(workload)
    operation = spec and snapshot.spec(spec["operationSpecDigest"])
    facets = [*of_spec(kinds.WORKLOAD, spec)] if spec else []
    facets += of_spec(kinds.OPERATION, operation) if operation else ()
    for need in needs:
        values = [value for field, value in facets if field in fields_of(need)]
        far, value = min(((_distance(need, v), v) for v in values), default=(NOT_STATED, None))
        if far:
            found = None if value is None else str(value)
            yield far, WorkloadGap(need.axis or need.field, need.relation, str(need.value), found)


def _distance(need: Term, value: Any) -> float:
    if need.field == "dtype":
        return 0 if fits(need, value) else OTHER_KIND
    if need.field == AXIS:
        is_met = RELATIONS[need.relation](value, need.value)
        return 0 if is_met else _doublings(value, need.value) + 1e-9
    sizes, wanted = orjson.loads(value), orjson.loads(need.value)
    if len(sizes) != len(wanted):
        return OTHER_KIND + _doublings(math.prod(sizes), math.prod(wanted))
    return sum(map(_doublings, sizes, wanted))


def _doublings(one: int, other: int) -> float:
    return abs(math.log2(max(abs(one), 0.5)) - math.log2(max(abs(other), 0.5)))
