"""What a ranking assumes, or rests on, that its reader should be told."""

from collections import defaultdict

from kistore.cache.rows import GroupRow, RunRow
from kistore.manifests import kinds
from kistore.manifests.canonical import short
from kistore.manifests.labels import RANK_AT_SOURCE, project_of, relabel_in, role_of
from kistore.manifests.units import unit_of
from kistore.query.snapshot import Snapshot
from kistore.ranking.measurement import Metric, metric_from_key

_MOST_RELABELS = 5


def group_caveats(snapshot: Snapshot, group: GroupRow) -> list[str]:
    return [*assumed_direction(metric_from_key(group.metric)), *_relabels(snapshot, group)]


def assumed_direction(metric: Metric | None) -> list[str]:
    if metric is None or not metric.is_direction_assumed:
        return []
    unit = unit_of(metric.unit).symbol
    return [f'Lower is assumed to be better: nothing states the direction of "{unit}".']


def partial_rank(snapshot: Snapshot, group: GroupRow, run: RunRow, rank: int) -> list[str]:
    """A run that came without its parts, or ranks otherwise at its source, has rivals elsewhere."""
    parts = (run.implementation, group.workload, group.protocol, group.environment)
    stated = snapshot.label(run.digest).get("notes", {}).get(RANK_AT_SOURCE, str(rank))
    if stated == str(rank) and all(map(snapshot.stored, parts)):
        return []
    elsewhere = "" if stated == str(rank) else f"; the page that it came from gives rank {stated}"
    return [f"The rank counts only the runs in this store{elsewhere}."]


def _relabels(snapshot: Snapshot, group: GroupRow) -> list[str]:
    """Labels are anyone's to change, and these two decide what a run is measured against."""
    changed: dict[tuple[str, str], list[str]] = defaultdict(list)
    for digest in snapshot.tables.relabelled_in(group.id):
        entries, title = snapshot.entries(digest), snapshot.title(digest, kinds.IMPLEMENTATION)
        if (role := relabel_in(entries, role_of)) and "baseline" in (role.was, role.now):
            how = "as" if role.now == "baseline" else "as no longer"
            changed[f"{how} the baseline", role.receipt].append(title)
        if project := relabel_in(entries, project_of):
            was = f"from project {project.was} " if project.was else ""
            changed[f"{was}to project {project.now or 'none'}", project.receipt].append(title)
    found = [
        f"{_named(titles)} relabelled {how}, in {_place(snapshot, receipt)}."
        for (how, receipt), titles in list(changed.items())[:_MOST_RELABELS]
    ]
    rest = len(changed) - len(found)
    return found + ([f"{rest:,} more relabels are not listed."] if rest else [])


def _named(titles: list[str]) -> str:
    return f"{titles[0]} and {len(titles) - 1:,} more were" if titles[1:] else f"{titles[0]} was"


def _place(snapshot: Snapshot, receipt: str) -> str:
    commit = snapshot.files.commit_adding(kinds.RECEIPT, receipt)
    return f"commit {commit[:8]}" if commit else f"receipt {short(receipt)}"
