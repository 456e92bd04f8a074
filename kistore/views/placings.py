"""Where a run stands among its rivals."""

from dataclasses import dataclass

from kistore.manifests.units import Direction


@dataclass(frozen=True)
class Primary:
    """A run's primary measurement. `low` and `high` bound its 95% interval."""

    metric: str
    statistic: str
    unit: str
    value: float
    direction: Direction
    low: float | None
    high: float | None
    samples: int | None


@dataclass(frozen=True)
class Rival:
    """Another run of the group. `speedup` is how many times better this run is than it."""

    digest: str
    title: str
    value: float
    speedup: float | None


@dataclass(frozen=True)
class Placing:
    """Where a run stands in its group. `caveats` qualify its rank."""

    digest: str
    title: str
    primary: Primary | None
    rank: int | None
    group_size: int
    baseline: Rival | None
    excluded: list[str]
    caveats: list[str]
