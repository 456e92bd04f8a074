"""Groups as ranked tables."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from kistore.query.groups import group_head, group_target, groups_of
from kistore.query.judge import Judge
from kistore.query.runs import RunRow
from kistore.query.standings import Standings
from kistore.query.testimony import explanation
from kistore.query.titles import contender_title
from kistore.trust.evidence import LEVELS, is_stale
from kistore.views.rankings import ExcludedRun, Group, RankedRun, Ranking


def ranking(judge: Judge, ref: str | None, limit: int | None) -> tuple[Ranking, Iterator[Group]]:
    """The ranking without its groups, and those one at a time."""
    target = group_target(judge.snapshot, ref)
    total, groups = groups_of(judge.snapshot, target, limit)
    focus = target.digest if target else None
    return Ranking(total, []), (group_view(Standings(judge, row), limit, focus) for row in groups)


def group_view(standings: Standings, limit: int | None = None, focus: str | None = None) -> Group:
    """The first `limit` runs, and in any case the baseline and the best run of `focus`."""
    shown = list(islice(standings.ordered(), limit))
    if len(shown) < len(standings.eligible):
        ranked = (run for tie in standings.ties for run in tie)
        focused = [run for run in ranked if focus in (run.digest, run.implementation)]
        extra = {standings.baseline, standings.best_of(focused)} - {run for _, run in shown}
        shown += sorted((standings.ranks[run.digest], run) for run in extra if run)
    excluded = standings.excluded[:limit]
    excluded += [run for run in standings.excluded[len(excluded) :] if run.digest == focus]
    head: dict[str, Any] = vars(group_head(standings.snapshot, standings.group))
    return Group(
        **head,
        size=len(standings.eligible),
        excluded_count=len(standings.excluded),
        source_native=standings.is_source_native,
        runs=[ranked_run(standings, rank, run) for rank, run in shown],
        excluded=[
            ExcludedRun(
                run.digest,
                run.implementation,
                contender_title(standings.snapshot, run),
                standings.judge.run_exclusions(run),
            )
            for run in excluded
        ],
    )


def ranked_run(standings: Standings, rank: int, run: RunRow) -> RankedRun:
    reason, next_level = explanation(standings.judge, standings.group, run)
    return RankedRun(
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
        evidence=LEVELS[standings.judge.level(standings.group, run)],
        evidence_reason=reason,
        next_level=next_level,
        observed_at=run.observed,
        stale=is_stale(run.observed),
        flags=standings.judge.flags(standings.group, run),
    )
