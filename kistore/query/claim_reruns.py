"""What a rerun of a claim amounts to. The rerun is itself a claim, of the verifier's runs."""

from collections import defaultdict
from collections.abc import Hashable
from statistics import geometric_mean, median
from typing import NamedTuple

from kistore.cache.rows import GroupRow, RunRow
from kistore.manifests import kinds
from kistore.query.snapshot import Snapshot
from kistore.ranking.measurement import speedup
from kistore.trust.statements import Statement


class Table(NamedTuple):
    """A claim that has a figure. `rows` has each group's claimed runs and its baseline's."""

    rows: dict[GroupRow, tuple[list[RunRow], list[RunRow]]]
    figure: float

    @property
    def runs(self) -> set[str]:
        return {run.digest for sides in self.rows.values() for side in sides for run in side}

    @property
    def work(self) -> set[Hashable]:
        """What was measured against what, on whichever hardware."""
        return {
            (group.workload, group.protocol, group.metric, number, run.implementation)
            for group, sides in self.rows.items()
            for number, side in enumerate(sides)
            for run in side
        }


def table_of(snapshot: Snapshot, digest: str) -> Table | None:
    if snapshot.kind(digest) != kinds.CLAIM or not (spec := snapshot.spec(digest)):
        return None
    sides: dict[int, tuple[list[RunRow], list[RunRow]]] = defaultdict(lambda: ([], []))
    for number, field in enumerate(("runs", "baseline")):
        for run in map(snapshot.tables.run, spec[field]):
            if run is None or run.status != "passed" or run.value <= 0:
                return None
            sides[run.grp][number].append(run)
    rows = {group: sides[group.id] for group in snapshot.tables.groups_among(sides)}
    ratios = [
        speedup(_middle(ours), _middle(theirs), group.direction) if ours and theirs else None
        for group, (ours, theirs) in rows.items()
    ]
    return Table(rows, geometric_mean(filter(None, ratios))) if all(ratios) else None


def _middle(runs: list[RunRow]) -> float:
    return float(median(run.value for run in runs))


def rerun_objection(snapshot: Snapshot, statement: Statement) -> str | None:
    """Why a verifier's `reproduced` does not confirm a claim; None if it does."""
    claim, rerun = (table_of(snapshot, statement.spec[field]) for field in ("subject", "rerun"))
    if claim is None or rerun is None:
        return "the claim and its rerun must both be claims with a figure"
    if claim.runs & rerun.runs:
        return "a run is not its own rerun"
    if rerun.runs & snapshot.evidence.removed:
        return "a run of the rerun was retracted or superseded"
    if claim.work != rerun.work:
        return "the rerun is of other workloads or implementations"
    if claim.rows.keys() != rerun.rows.keys():
        return "the rerun is on other hardware"
    tolerance = snapshot.evidence.rulings.tolerance
    if abs(rerun.figure - claim.figure) > tolerance * claim.figure * (1 + 1e-9):
        return f"the rerun's figure differs by more than {tolerance * 100:g}%"
    return None
