"""What changed between two revisions, and over all of them."""

from dataclasses import dataclass

from kistore.manifests.units import Direction


@dataclass(frozen=True)
class DiffRow:
    """`before` and `after` are medians of `before_runs` and `after_runs`, or None if a run failed.

    `change` is the fraction by which it is worse: None if no ratio exists.
    """

    title: str
    comparison_key: str | None
    before: float | None
    after: float | None
    change: float | None
    verdict: str
    unit: str | None
    direction: Direction
    before_runs: list[str]
    after_runs: list[str]


@dataclass(frozen=True)
class Unpaired:
    """A benchmark that only one side of a diff has."""

    title: str
    comparison_key: str | None
    value: float | None
    unit: str | None


@dataclass(frozen=True)
class Diff:
    """`speedup` is the geometric mean over the rows with a ratio: above 1, `new` is better."""

    old: str
    new: str
    threshold: float
    rows: list[DiffRow]
    speedup: float | None
    only_before: list[Unpaired]
    only_after: list[Unpaired]
    caveats: list[str]


@dataclass(frozen=True)
class TrendPoint:
    """The median at one revision, and its newest run. `is_break` if a link joins it to the last."""

    revision: str
    value: float
    run: str
    observed_at: str
    is_break: bool


@dataclass(frozen=True)
class Step:
    """From the level `before`, last seen at `previous`, to `after`, first seen at `revision`.

    `change` is the fraction by which it got worse: None if no ratio exists.
    `run` is the newest at `revision`.
    """

    revision: str
    previous: str
    change: float | None
    before: float
    after: float
    run: str
    observed_at: str


@dataclass(frozen=True)
class BenchmarkTrend:
    """`latest` is the value at `revision`, the newest that has one.

    `recent` are changes too new to be called steps. `failure` is the status of a later run that
    did not pass. `loss` is the fraction by which it is now worse than its best level.
    """

    title: str
    comparison_key: str | None
    project: str | None
    hardware: str
    unit: str | None
    direction: Direction
    latest: float
    revision: str
    is_current: bool
    failure: str | None
    loss: float | None
    steps: list[Step]
    recent: list[Step]
    points: list[TrendPoint]


@dataclass(frozen=True)
class Trend:
    """Worst news first."""

    threshold: float
    benchmarks: list[BenchmarkTrend]
    caveats: list[str]
