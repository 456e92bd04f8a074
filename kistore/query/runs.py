"""Runs and groups as the cache holds them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kistore.manifests.units import Direction
from kistore.query.snapshot import Snapshot
from kistore.ranking.measurement import metric_from_key


class GroupRow(NamedTuple):
    id: int
    workload: str
    protocol: str
    environment: str
    metric: str
    key: str | None
    operation: str | None

    @property
    def direction(self) -> Direction:
        metric = metric_from_key(self.metric)
        return metric.direction if metric else "lower"


class RunRow(NamedTuple):
    """`source` is that of sourceNative; `raw`, whether the run's samples or logs can be had."""

    grp: int
    id: int
    digest: str
    implementation: str
    status: str
    value: Any
    low: float | None
    high: float | None
    samples: int | None
    observed: str
    moment: str
    source: str | None
    raw: bool
    checked: bool
    impossible: bool


_GROUP_COLUMNS = ", ".join(GroupRow._fields)
GROUP_ORDER = "operation, position, workload, protocol, environment, metric"


def groups_where(
    snapshot: Snapshot, condition: str, *values: Any, limit: int | None = None
) -> list[GroupRow]:
    """`condition` is SQL of our own; whatever came from a user goes in `values`."""
    query = f"SELECT {_GROUP_COLUMNS} FROM groups WHERE {condition} ORDER BY {GROUP_ORDER} LIMIT ?"
    rows = snapshot.db.execute(query, (*values, -1 if limit is None else limit))
    return list(map(GroupRow._make, rows))


def every_group(snapshot: Snapshot) -> Iterator[GroupRow]:
    """One at a time: a large store has too many to hold."""
    rows = snapshot.db.execute(f"SELECT {_GROUP_COLUMNS} FROM groups ORDER BY {GROUP_ORDER}")
    return map(GroupRow._make, rows)


def group_row(snapshot: Snapshot, group: int) -> GroupRow:
    return groups_where(snapshot, "id = ?", group)[0]


def runs_in(snapshot: Snapshot, group: int) -> list[RunRow]:
    rows = snapshot.db.execute("SELECT * FROM runs WHERE grp = ?", (group,))
    return list(map(RunRow._make, rows))


def run_row(snapshot: Snapshot, digest: str) -> RunRow | None:
    row = snapshot.db.execute(
        "SELECT r.* FROM objects o JOIN runs r ON r.grp = o.grp AND r.id = o.id WHERE o.digest = ?",
        (digest,),
    ).fetchone()
    return RunRow._make(row) if row else None
