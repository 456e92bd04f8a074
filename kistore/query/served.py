"""Serving runs, with the parts that say what they measured."""

from typing import NamedTuple

from kistore.manifests import kinds
from kistore.manifests.canonical import Json, dig
from kistore.query.judge import Judge
from kistore.query.snapshot import Snapshot
from kistore.ranking.serving import (
    Readings,
    readings_of,
)


class Served(NamedTuple):
    """A serving run. `model` and `workload` are specs, or None while the store lacks them."""

    digest: str
    cohort: str | None
    title: str
    spec: Json
    model: Json | None
    workload: Json | None
    readings: Readings
    excluded: list[str]


def served(judge: Judge, digest: str) -> Served:
    snapshot = judge.snapshot
    spec = snapshot.spec(digest) or {}
    return Served(
        digest,
        snapshot.cohort(digest),
        _title(snapshot, digest, spec["configurationDigest"]),
        spec,
        snapshot.spec(spec["modelDigest"]),
        snapshot.spec(spec["workloadDigest"]),
        readings_of(spec),
        judge.serving_exclusions(digest),
    )


def _title(snapshot: Snapshot, run: str, configuration: str) -> str:
    """What a run is called in its cohort, where only the configurations differ."""
    label, spec = snapshot.label(configuration), snapshot.spec(configuration)
    title: str | None = label.get("title") or dig(spec, "options", "system") or label.get("name")
    if not title and spec and "name" not in snapshot.label(run):
        return snapshot.title(spec["stackDigest"], kinds.STACK)
    return title or snapshot.title(run, kinds.SERVING_RUN)


def runs_where(judge: Judge, condition: str, *values: str) -> list[Served]:
    """`condition` is SQL of our own."""
    query = (
        f"SELECT digest FROM serving_runs JOIN objects USING (digest) WHERE sound AND {condition}"
    )
    return [served(judge, digest) for digest in sorted(judge.snapshot.column(query, *values))]
