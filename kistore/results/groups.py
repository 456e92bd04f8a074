"""What comparable runs have in common, and where one stands among them."""

from dataclasses import dataclass
from typing import TypedDict

from kistore.manifests.units import Direction


@dataclass(frozen=True)
class GroupHead:
    """What the runs of a group share. The key is None until the workload is in the store.

    `caveats` say what its ranking assumes, or owes to a relabel.
    """

    comparison_key: str | None
    title: str
    hardware: str
    operation: str | None
    workload: str
    protocol: str
    environment: str
    metric: str | None
    statistic: str | None
    unit: str | None
    direction: Direction
    caveats: list[str]


class GroupFields(TypedDict):
    """Those of a GroupHead, for the results that extend it."""

    comparison_key: str | None
    title: str
    hardware: str
    operation: str | None
    workload: str
    protocol: str
    environment: str
    metric: str | None
    statistic: str | None
    unit: str | None
    direction: Direction
    caveats: list[str]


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
