"""A claim, with its table recomputed from the runs."""

from dataclasses import dataclass, field

from kistore.results.groups import GroupHead
from kistore.results.records import RecordView


@dataclass(frozen=True)
class ClaimSide:
    """One side of a row. `value` is the median of `runs`; `titles` name their implementations."""

    runs: list[str]
    titles: list[str]
    value: float | None


@dataclass(frozen=True)
class ClaimRow(GroupHead):
    """One group. `speedup` is how many times better the claimed side is: below 1 is worse.

    `disputed_by` are the verifiers who could not reproduce one of its runs.
    """

    claimed: ClaimSide
    baseline: ClaimSide
    speedup: float | None
    excluded: list[str]
    disputed_by: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ClaimRerun:
    """The same table as someone measured it again. `confirms` if it makes the claim verified."""

    digest: str
    figure: float
    hardware: str
    signer: str
    confirms: bool


@dataclass(frozen=True)
class ClaimView(RecordView):
    """`figure` is None unless every run is in the store and every row has a speed-up.

    `evidence` is that of the weakest run, or what its own reruns give it. `flags` are those of any
    run. `disputed_by` are the verifiers who could not reproduce it, or a run of it. `sources`
    published its runs; `authors` made the claim.
    """

    aggregation: str
    figure: float | None
    rows: list[ClaimRow]
    evidence: str
    notices: list[str]
    flags: list[str]
    disputed_by: list[str]
    authors: list[str]
    reruns: list[ClaimRerun]
