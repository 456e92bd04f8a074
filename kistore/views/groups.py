"""What comparable runs have in common."""

from dataclasses import dataclass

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
