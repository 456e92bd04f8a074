"""Serving runs, with the parts that say what they measured."""

from typing import NamedTuple

from kistore.manifests import kinds
from kistore.manifests.canonical import Json, dig
from kistore.query.snapshot import Snapshot
from kistore.ranking.serving import (
    MetricValues,
    metric_values,
)


class ServingRow(NamedTuple):
    """A serving run. `model` and `workload` are specs, or None while the store lacks them."""

    digest: str
    cohort: str | None
    title: str
    spec: Json
    model: Json | None
    workload: Json | None
    values: MetricValues
    excluded: list[str]


def serving_row(snapshot: Snapshot, digest: str) -> ServingRow:
    spec = snapshot.spec(digest) or {}
    return ServingRow(
        digest,
        snapshot.tables.cohort_of(digest),
        _title(snapshot, digest, spec["configurationDigest"]),
        spec,
        snapshot.spec(spec["modelDigest"]),
        snapshot.spec(spec["workloadDigest"]),
        metric_values(spec),
        snapshot.evidence.serving_exclusions(digest),
    )


def _title(snapshot: Snapshot, run: str, configuration: str) -> str:
    """What a run is called in its cohort, where only the configurations differ."""
    label, spec = snapshot.label(configuration), snapshot.spec(configuration)
    title: str | None = label.get("title") or dig(spec, "options", "system") or label.get("name")
    if not title and spec and "name" not in snapshot.label(run):
        return snapshot.title(spec["stackDigest"], kinds.STACK)
    return title or snapshot.title(run, kinds.SERVING_RUN)


def rows_in_cohort(snapshot: Snapshot, key: str) -> list[ServingRow]:
    members = snapshot.tables.members_of(key)
    return [serving_row(snapshot, d) for d in members if snapshot.kind(d) == kinds.SERVING_RUN]
