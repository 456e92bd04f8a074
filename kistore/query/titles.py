"""What runs and groups are called."""

from kistore.cache.rows import GroupRow, RunRow
from kistore.manifests import kinds
from kistore.query.snapshot import Snapshot


def contender_title(snapshot: Snapshot, run: RunRow) -> str:
    """What a run is called among its rivals: its implementation, else its own title."""
    label = snapshot.label(run.implementation)
    is_known = "name" in label or "title" in label or snapshot.stored(run.implementation)
    if is_known or "name" not in snapshot.label(run.digest):
        return snapshot.title(run.implementation, kinds.IMPLEMENTATION)
    return snapshot.title(run.digest, kinds.RUN)


def group_title(snapshot: Snapshot, group: GroupRow) -> str:
    workload = snapshot.title(group.workload, kinds.WORKLOAD)
    operation = snapshot.title(group.operation, kinds.OPERATION) if group.operation else ""
    return workload if operation in workload else f"{operation} · {workload}"


def run_title(snapshot: Snapshot, group: GroupRow, run: RunRow) -> str:
    title: str | None = snapshot.label(run.digest).get("title")
    if title:
        return title
    implementation = snapshot.title(run.implementation, kinds.IMPLEMENTATION)
    return f"{implementation} · {group_title(snapshot, group)}"
