"""The groups that a reference leads to."""

from collections.abc import Iterable

from kistore.errors import NotFoundError
from kistore.manifests import kinds
from kistore.query import refs
from kistore.query.caveats import group_caveats
from kistore.query.runs import GroupRow, groups_where
from kistore.query.schema import AMONG, as_list
from kistore.query.snapshot import Snapshot
from kistore.query.titles import group_title
from kistore.ranking.measurement import metric_from_key
from kistore.views.groups import GroupHead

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
        metric=metric and metric.name,
        statistic=metric and metric.statistic,
        unit=metric and metric.unit,
        direction=group.direction,
        caveats=group_caveats(snapshot, group),
    )


def groups_among(snapshot: Snapshot, ids: Iterable[int]) -> list[GroupRow]:
    return groups_where(snapshot, f"id {AMONG}", as_list(ids))
