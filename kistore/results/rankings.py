"""Groups of comparable runs."""

from dataclasses import dataclass
from typing import TypedDict

from kistore.results.groups import GroupHead


@dataclass(frozen=True)
class RankedRun:
    """`vs_best` and `vs_baseline` say how many times better the run is: below 1 is worse."""

    digest: str
    rank: int
    value: float
    low: float | None
    high: float | None
    implementation: str
    title: str
    is_baseline: bool
    vs_best: float | None
    vs_baseline: float | None
    evidence: str
    evidence_reason: str
    next_level: str | None
    observed_at: str
    stale: bool
    flags: list[str]


class RankedFields(TypedDict):
    """Those of a RankedRun, for the results that extend it."""

    digest: str
    rank: int
    value: float
    low: float | None
    high: float | None
    implementation: str
    title: str
    is_baseline: bool
    vs_best: float | None
    vs_baseline: float | None
    evidence: str
    evidence_reason: str
    next_level: str | None
    observed_at: str
    stale: bool
    flags: list[str]


@dataclass(frozen=True)
class ExcludedRun:
    digest: str
    implementation: str
    title: str
    reasons: list[str]


@dataclass(frozen=True)
class Group(GroupHead):
    """`size` and `excluded_count` count every run, also where the lists were cut short."""

    size: int
    excluded_count: int
    source_native: bool
    runs: list[RankedRun]
    excluded: list[ExcludedRun]


@dataclass(frozen=True)
class Ranking:
    """`total` counts every group, also where the list was cut short."""

    total: int
    groups: list[Group]


@dataclass(frozen=True)
class SeriesRun(RankedRun):
    """`value` is the median of `count` runs, `low` and `high` the interval between them, and
    `digest` the run nearest that median."""

    count: int


@dataclass(frozen=True)
class SeriesSummary:
    """Of the `groups` in which it has a rival, it `wins` some. `geomean` is how many times better
    it is than the reference, over the `shared` groups that have both."""

    implementation: str
    title: str
    metric: str
    groups: int
    wins: int
    shared: int
    geomean: float | None
    is_reference: bool


@dataclass(frozen=True)
class SeriesRanking(Ranking):
    """Its runs are SeriesRuns. Only an operation has a `summary`."""

    summary: list[SeriesSummary]
