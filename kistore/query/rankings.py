"""The groups that a reference leads to, as tables."""

from itertools import islice
from typing import Any

from kistore.errors import NotFoundError
from kistore.manifests import kinds
from kistore.query import refs
from kistore.query.judge import Judge
from kistore.query.runs import GroupRow, RunRow, groups_where
from kistore.query.snapshot import Snapshot
from kistore.query.standings import Standings, contender_title, group_title
from kistore.query.testimony import explanation
from kistore.ranking.measurement import metric_from_key
from kistore.trust.evidence import LEVELS, is_stale
from kistore.views.rankings import ExcludedRun, Group, GroupHead, RankedRun, Ranking

_GROUPS_OF = {
    refs.GROUP: "key = ?",
    kinds.RUN: "id = (SELECT grp FROM objects WHERE digest = ?)",
    kinds.WORKLOAD: "workload = ?",
    kinds.SUITE: "workload = ?",
    kinds.OPERATION: "operation = ?",
    kinds.IMPLEMENTATION: "id IN (SELECT grp FROM runs WHERE implementation = ?)",
    kinds.PROTOCOL: "protocol = ?",
    kinds.ENVIRONMENT: "environment = ?",
}
RANKED_KINDS = frozenset(_GROUPS_OF)


def groups_of(
    snapshot: Snapshot, target: refs.Target | None, limit: int | None = None
) -> tuple[int, list[GroupRow]]:
    """How many groups `target` leads to, and the first `limit` of them."""
    if target and target.kind not in _GROUPS_OF:
        raise NotFoundError(
            f"this {kinds.noun(target.kind)} has no ranking: name a run, comparison key, "
            "workload, operation or implementation, or see `kistore serving`"
        )
    condition, values = (_GROUPS_OF[target.kind], [target.digest]) if target else ("1", [])
    (total,) = snapshot.column(f"SELECT count(*) FROM groups WHERE {condition}", *values)
    return total, groups_where(snapshot, condition, *values, limit=limit)


def group_target(snapshot: Snapshot, ref: str | None) -> refs.Target | None:
    return None if ref is None else refs.resolve(snapshot, ref, RANKED_KINDS)


def ranking(judge: Judge, ref: str | None, limit: int | None) -> Ranking:
    target = group_target(judge.snapshot, ref)
    total, groups = groups_of(judge.snapshot, target, limit)
    focus = target.digest if target else None
    return Ranking(total, [group_view(Standings(judge, row), limit, focus) for row in groups])


def group_head(snapshot: Snapshot, group: GroupRow) -> GroupHead:
    metric = metric_from_key(group.metric)
    return GroupHead(
        comparison_key=group.key,
        title=group_title(snapshot, group),
        hardware=snapshot.title(group.environment, kinds.ENVIRONMENT),
        operation=group.operation,
        workload=group.workload,
        protocol=group.protocol,
        environment=group.environment,
        metric=metric and metric.metric,
        statistic=metric and metric.statistic,
        unit=metric and metric.unit,
        direction=group.direction,
    )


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
