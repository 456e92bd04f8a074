"""The best implementation of each group that meets a need, or of the nearest workloads."""

import math
from collections.abc import Iterator
from typing import Any

import orjson

from kistore.batches import batched
from kistore.cache.rows import RunRow
from kistore.manifests import kinds
from kistore.manifests.canonical import dig
from kistore.query.groups import group_fields
from kistore.query.search import deployment
from kistore.query.search.conditions import fields_of, fits
from kistore.query.search.facets import of_spec
from kistore.query.search.finding import Matches, found_fields, hints
from kistore.query.search.language import AXIS, Term
from kistore.query.search.values import RELATIONS
from kistore.query.snapshot import Snapshot
from kistore.query.standings import Standings
from kistore.results.search import Candidate, Recipe, Resolution, ResolvedGroup, WorkloadGap

_READ_AT_ONCE = 1000
_OF_WORKLOAD = (AXIS, "shape", "dtype")
# Distances are in doublings. Another dtype is further than any likely size; no value, further yet.
_OTHER_KIND, _NOT_STATED = 32.0, 64.0


def resolve(snapshot: Snapshot, terms: list[Term], limit: int | None) -> Resolution:
    matches = Matches(snapshot, [*terms, Term("", "status", "passed")])
    exact = _standing(matches)
    needs = [term for term in terms if term.field in _OF_WORKLOAD]
    if exact or not needs:
        groups = [_resolved(matches, group, []) for group, _ in exact[:limit]]
        return Resolution(bool(exact), len(exact), groups, [] if exact else hints(snapshot, terms))
    rest = [term for term in terms if term not in needs]
    matches = Matches(snapshot, [*rest, Term("", "status", "passed")])
    near = _standing(matches)
    distances = _distances(snapshot, [workload for _, workload in near], needs)
    near.sort(key=lambda one: distances[one[1]])
    groups = [
        _resolved(matches, group, [gap for _, gap in _gaps(snapshot, workload, needs)])
        for group, workload in near[:limit]
    ]
    return Resolution(False, len(near), groups, hints(snapshot, terms))


def _standing(matches: Matches) -> list[tuple[int, str]]:
    """The groups in which a match still stands, with their workloads."""
    gone = filter(None, map(matches.snapshot.stored, matches.snapshot.evidence.removed))
    doubtful = {stored.group for stored in gone}
    doubtful |= matches.snapshot.tables.groups_with_impossible_runs()
    return [
        (group, workload)
        for group, workload in matches.groups()
        if group not in doubtful or any(_eligible(matches, matches.standings(group)))
    ]


def _eligible(matches: Matches, standings: Standings) -> Iterator[RunRow]:
    return (run for _, run in standings.ordered() if run in matches)


def _resolved(matches: Matches, group: int, gaps: list[WorkloadGap]) -> ResolvedGroup:
    standings = matches.standings(group)
    runs, spec = _eligible(matches, standings), standings.snapshot.spec
    best = _candidate(standings, next(runs))
    usable = (run for run in runs if not deployment.obstacles(spec(run.implementation)))
    other = None if best.deployable else next(usable, None)
    head = group_fields(standings.snapshot, standings.group)
    return ResolvedGroup(
        **head,
        differences=gaps,
        best=best,
        best_deployable=_candidate(standings, other) if other else None,
    )


def _candidate(standings: Standings, run: RunRow) -> Candidate:
    spec = standings.snapshot.spec(run.implementation)
    reasons = deployment.obstacles(spec)
    return Candidate(
        **found_fields(standings, run),
        deployable=not reasons,
        reasons=reasons,
        license=deployment.license_of(spec) if spec else None,
        repository=dig(spec, "projectRevision", "repository"),
        install=[
            Recipe(variant["name"], command, variant.get("requirements", {}))
            for variant, command in deployment.recipes(spec or {})
        ],
    )


def _distances(snapshot: Snapshot, workloads: list[str], needs: list[Term]) -> dict[str, float]:
    found: dict[str, float] = {}
    for batch in batched(dict.fromkeys(workloads), _READ_AT_ONCE):
        snapshot.stored.load(batch)
        found |= {each: sum(far for far, _ in _gaps(snapshot, each, needs)) for each in batch}
    return found


def _gaps(
    snapshot: Snapshot, workload: str, needs: list[Term]
) -> Iterator[tuple[float, WorkloadGap]]:
    """Each need that a workload does not meet, with how far off its closest value is."""
    spec = snapshot.spec(workload)
    operation = spec and snapshot.spec(spec["operationSpecDigest"])
    facets = [*of_spec(kinds.WORKLOAD, spec)] if spec else []
    facets += of_spec(kinds.OPERATION, operation) if operation else ()
    for need in needs:
        values = [value for field, value in facets if field in fields_of(need)]
        far, value = min(((_distance(need, v), v) for v in values), default=(_NOT_STATED, None))
        if far:
            found = None if value is None else str(value)
            yield far, WorkloadGap(need.axis or need.field, need.relation, str(need.value), found)


def _distance(need: Term, value: Any) -> float:
    if need.field == "dtype":
        return 0 if fits(need, value) else _OTHER_KIND
    if need.field == AXIS:
        is_met = RELATIONS[need.relation](value, need.value)
        return 0 if is_met else _doublings(value, need.value) + 1e-9
    sizes, wanted = orjson.loads(value), orjson.loads(need.value)
    if len(sizes) != len(wanted):
        return _OTHER_KIND + _doublings(math.prod(sizes), math.prod(wanted))
    return sum(map(_doublings, sizes, wanted))


def _doublings(one: int, other: int) -> float:
    return abs(math.log2(max(abs(one), 0.5)) - math.log2(max(abs(other), 0.5)))
