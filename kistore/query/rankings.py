"""Groups as ranked tables."""

from collections.abc import Callable, Iterator, Set
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from kistore.cache.rows import RunRow
from kistore.errors import UsageError
from kistore.query.attestations import explanation
from kistore.query.groups import group_fields, group_targets, ranked_groups_of
from kistore.query.snapshot import Snapshot
from kistore.query.standings import Standings
from kistore.query.titles import contender_title
from kistore.results.rankings import ExcludedRun, Group, RankedFields, RankedRun, Ranking
from kistore.trust.evidence import LEVELS, is_stale

S = TypeVar("S", bound=Standings)


class GroupStream:
    """A ranking as a query. Asked again, after damage in the cache, it goes on from there."""

    def __init__(
        self,
        ref: str | None,
        by: str | None,
        limit: int | None,
        each: Callable[[Group], None] | None,
    ) -> None:
        if by not in (None, "series"):
            raise UsageError(f'runs can be ranked by series, but not by "{by}"')
        self._ref, self._by, self._limit = ref, by, limit
        self._kept: list[Group] = []
        self._take, self._taken = each or self._kept.append, 0

    def __call__(self, snapshot: Snapshot) -> Ranking:
        rest, groups = self._ranking(snapshot)
        for group in islice(groups, self._taken, None):
            self._take(group)
            self._taken += 1
        return replace(rest, groups=self._kept)

    def _ranking(self, snapshot: Snapshot) -> tuple[Ranking, Iterator[Group]]:
        if self._by is None:
            return _ranking(snapshot, self._ref, self._limit)
        from kistore.query.series_rankings import series_ranking

        return series_ranking(snapshot, self._ref, self._limit)


def _ranking(
    snapshot: Snapshot, ref: str | None, limit: int | None
) -> tuple[Ranking, Iterator[Group]]:
    """The ranking without its groups, and those one at a time."""
    targets = group_targets(snapshot, ref)
    total, groups = ranked_groups_of(snapshot, targets, limit)
    focus = {target.digest for target in targets}
    return Ranking(total, []), (group_view(Standings(snapshot, g), limit, focus) for g in groups)


def ranking_page(snapshot: Snapshot, ref: str | None, groups: slice, runs: slice) -> Ranking:
    """Just these groups, and these runs of each."""
    total, rows = ranked_groups_of(snapshot, group_targets(snapshot, ref), groups.stop)
    views = (group_view(Standings(snapshot, row), runs.stop) for row in rows[groups])
    return Ranking(total, [replace(g, runs=g.runs[runs], excluded=g.excluded[runs]) for g in views])


def _ranked_run(standings: Standings, rank: int, run: RunRow) -> RankedRun:
    return RankedRun(**ranked_fields(standings, rank, run))


def group_view(
    standings: S,
    limit: int | None = None,
    focus: Set[str] = frozenset(),
    describe: Callable[[S, int, RunRow], RankedRun] = _ranked_run,
) -> Group:
    """The first `limit` runs, and in any case the baseline and the best run of `focus`."""
    shown = list(islice(standings.ordered(), limit))
    if len(shown) < len(standings.eligible):
        ranked = (run for tie in standings.ties for run in tie)
        focused = [run for run in ranked if run.digest in focus or run.implementation in focus]
        extra = {standings.baseline, standings.best_of(focused)} - {run for _, run in shown}
        shown += sorted((standings.ranks[run.digest], run) for run in extra if run)
    excluded = standings.left_out[:limit]
    excluded += [run for run in standings.left_out[len(excluded) :] if run.digest in focus]
    head = group_fields(standings.snapshot, standings.group)
    return Group(
        **head,
        size=len(standings.eligible),
        excluded_count=len(standings.left_out),
        source_native=standings.is_source_native,
        runs=[describe(standings, rank, run) for rank, run in shown],
        excluded=[
            ExcludedRun(
                run.digest,
                run.implementation,
                contender_title(standings.snapshot, run),
                standings.snapshot.evidence.run_exclusions(run),
            )
            for run in excluded
        ],
    )


def ranked_fields(standings: Standings, rank: int, run: RunRow) -> RankedFields:
    reason, next_level = explanation(standings.snapshot, standings.group, run)
    return RankedFields(
        digest=run.digest,
        rank=rank,
        value=run.value,
        low=run.low,
        high=run.high,
        implementation=run.implementation,
        title=contender_title(standings.snapshot, run),
        is_baseline=run.implementation in standings.baselines,
        vs_best=standings.speedup(run, standings.best),
        vs_baseline=standings.speedup(run, standings.baseline),
        evidence=LEVELS[standings.snapshot.evidence.level(standings.group, run)],
        evidence_reason=reason,
        next_level=next_level,
        observed_at=run.observed,
        stale=is_stale(run.observed),
        flags=standings.snapshot.evidence.flags(standings.group, run),
    )
