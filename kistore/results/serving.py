"""Serving runs by cohort."""

from dataclasses import dataclass

from kistore.manifests.canonical import Json
from kistore.manifests.units import Direction


@dataclass(frozen=True)
class CohortMetric:
    """`name` is metric.statistic."""

    name: str
    metric: str
    statistic: str
    unit: str
    direction: Direction


@dataclass(frozen=True)
class CohortRun:
    """`values` is keyed by metric.statistic; `rank` and `value` need an objective.

    `reasons` says why the run is left out. `declared` lists the constraints that the workload's
    SLO decided, for want of a measurement. `missing` has the parts that the store lacks.
    """

    digest: str
    title: str
    configuration: str
    observed_at: str
    values: dict[str, float]
    reasons: list[str]
    declared: list[str]
    missing: list[str]
    rank: int | None = None
    value: float | None = None
    on_frontier: bool = False


@dataclass(frozen=True)
class Cohort:
    """`fields` is what the key is the digest of. `runs` are best first, or the frontier first."""

    cohort_key: str
    title: str
    hardware: str
    fields: Json
    metrics: list[CohortMetric]
    objective: CohortMetric | None
    frontier: list[str]
    runs: list[CohortRun]
    excluded: list[CohortRun]


@dataclass(frozen=True)
class ServingResult:
    """`total` counts every cohort, also where the list was cut short.

    `unplaced` runs have no cohort until their model and workload are in the store.
    """

    total: int
    objective: str | None
    constraints: list[str]
    cohorts: list[Cohort]
    unplaced: list[CohortRun]
    hints: list[str]
