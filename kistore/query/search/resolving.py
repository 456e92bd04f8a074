"""The best implementation of each group that meets a need, or of the nearest workloads."""

from collections.abc import Sequence
from itertools import groupby

from kistore.manifests import kinds
from kistore.query.groups import group_fields
from kistore.query.search.answers import answers, candidates, needs_in, passing
from kistore.query.search.cohorts import found_serving
from kistore.query.search.language import Term
from kistore.query.search.matches import Matches
from kistore.query.search.nearness import distances, gaps
from kistore.query.search.plain_words import understand
from kistore.query.snapshot import Snapshot
from kistore.query.suites import aggregate_of
from kistore.results.search import Resolution, ResolvedGroup


def resolve(snapshot: Snapshot, terms: list[Term], limit: int | None) -> Resolution:
    query = understand(snapshot, terms)
    matches, needs = passing(snapshot, query.terms), list[Term]()
    found = _standing(matches)
    is_exact = bool(found)
    if is_exact and needs_in(query.terms):
        found = _shapes_first(snapshot, found)
    elif not is_exact and (needs := needs_in(query.terms)):
        matches = passing(snapshot, [term for term in query.terms if term not in needs])
        found = _standing(matches)
        far = distances(snapshot, [workload for _, workload in found], needs)
        found.sort(key=lambda one: far[one[1]])
    serving = found_serving(snapshot, query.plain, limit)
    return Resolution(
        exact=is_exact,
        total=len(found),
        groups=[_resolved(matches, group, needs) for group, _ in found[:limit]],
        hints=[] if is_exact or serving.runs else query.hints(),
        understood=query.understood,
        answers=answers(snapshot, query.terms, limit),
        serving=serving,
    )


def _standing(matches: Matches) -> list[tuple[int, str]]:
    """The groups in which a match still stands, with their workloads."""
    gone = filter(None, map(matches.snapshot.stored, matches.snapshot.evidence.removed))
    doubtful = {stored.group for stored in gone}
    doubtful |= matches.snapshot.tables.groups_with_impossible_runs()
    return [
        (group, workload)
        for group, workload in matches.groups()
        if group not in doubtful or any(matches.ranked(group))
    ]


def _shapes_first(snapshot: Snapshot, found: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """A suite that has the shape among its cases answers less well than the shape itself."""
    suites = set(snapshot.tables.digests_of(kinds.SUITE))
    operations = {
        g.id: g.operation for g in snapshot.tables.groups_among(dict(found) if suites else ())
    }
    return [
        one
        for _, own in groupby(found, lambda one: operations.get(one[0]))
        for one in sorted(own, key=lambda one: one[1] in suites)
    ]


def _resolved(matches: Matches, number: int, needs: Sequence[Term]) -> ResolvedGroup:
    snapshot, group = matches.snapshot, matches.standings(number).group
    best, best_deployable = candidates(matches, next(matches.ranked(number)))
    head = group_fields(snapshot, group)
    if aggregate := aggregate_of(snapshot, group.workload):
        head["caveats"].append(f"Each value is the {aggregate}.")
    return ResolvedGroup(
        **head,
        differences=[gap for _, gap in gaps(snapshot, group.workload, needs)],
        best=best,
        best_deployable=best_deployable,
    )
