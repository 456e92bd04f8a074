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
    `submitter` is who entered it in a round of results, else its authors.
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
    submitter: str | None = None


@dataclass(frozen=True)
class Cohort:
    """`fields` is what the key is the digest of. `runs` are best first, or the frontier first.

    `round` is the round of results, such as MLPerf's v5.1, that its runs were entered in.
    """

    cohort_key: str
    title: str
    hardware: str
    fields: Json
    metrics: list[CohortMetric]
    objective: CohortMetric | None
    frontier: list[str]
    runs: list[CohortRun]
    excluded: list[CohortRun]
    round: str | None = None


@dataclass(frozen=True)
class CohortBest:
    """The `runs` with the best `value` of the cohort's first `metric`, one for each configuration.

    `contenders` configurations made its `size` runs. `trade_offs` more are on the Pareto frontier.
    `setting` is its quality policy and harness, which cohorts of one title may differ in.
    """

    cohort_key: str
    title: str
    hardware: str
    gpus: int
    round: str | None
    setting: str
    metric: CohortMetric | None
    value: float | None
    runs: list[CohortRun]
    size: int
    contenders: int
    trade_offs: int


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
