"""A claim, with its table recomputed from the runs."""

from dataclasses import dataclass

from kistore.views.groups import GroupHead
from kistore.views.records import RecordView


@dataclass(frozen=True)
class ClaimSide:
    """One side of a row. `value` is the median of `runs`; `titles` name their implementations."""

    runs: list[str]
    titles: list[str]
    value: float | None


@dataclass(frozen=True)
class ClaimRow(GroupHead):
    """One group. `speedup` is how many times better the claimed side is: below 1 is worse."""

    claimed: ClaimSide
    baseline: ClaimSide
    speedup: float | None
    excluded: list[str]


@dataclass(frozen=True)
class ClaimView(RecordView):
    """`figure` is None unless every run is in the store and every row has a speed-up.

    `evidence` is that of the weakest run.
    """

    aggregation: str
    figure: float | None
    rows: list[ClaimRow]
    evidence: str
    notices: list[str]
