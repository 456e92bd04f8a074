"""A suite has one value for all of its cases, which must not be read as one of theirs."""

from kistore.manifests import kinds
from kistore.query.snapshot import Snapshot


def aggregate_of(snapshot: Snapshot, workload: str) -> str | None:
    """How a workload's value was made; None for a single case."""
    if snapshot.kind(workload) != kinds.SUITE:
        return None
    spec = snapshot.spec(workload) or {}
    statistic = spec["aggregation"]["statistic"].replace("_", " ")
    return f"{statistic} over a suite of {len(spec['cases']):,}, not one shape's value"
