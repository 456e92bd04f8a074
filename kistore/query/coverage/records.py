"""Who holds the record of each group."""

from collections.abc import Iterable
from functools import cache, partial

from kistore.cache.coverage import GroupTally
from kistore.cache.rows import RunRow
from kistore.query.coverage.contests import Kernel, Scores, contests
from kistore.query.coverage.hardware import hardware_matching
from kistore.query.coverage.kernels import operation_title
from kistore.query.coverage.names import hardware_of, key_of
from kistore.query.groups import group_targets, groups_of
from kistore.query.records import project_title
from kistore.query.snapshot import Snapshot
from kistore.results.coverage import Records


class Ledger:
    """The order of the records. It keeps a number for each, and describes only those asked for."""

    def __init__(self, snapshot: Snapshot, groups: Iterable[GroupTally]) -> None:
        self._snapshot, scores = snapshot, Scores()
        every, rivalled, set_at = [], [], {}
        for tally in groups:
            every.append(tally.id)
            if tally.has_several_implementations:
                rivalled.append(tally.id)
        for contest in contests(snapshot, rivalled):
            if contest.is_contested:
                set_at[contest.group.id] = min(run.moment for run in contest.holders.values())
                owners = {one: self._owner(one, run) for one, run in contest.entrants.items()}
                holders = (owners[one] for one in contest.holders)
                scores.add(owners.values(), holders, operation_title(snapshot, contest.group))
        self.contested = len(set_at)
        self.groups = sorted(every, key=lambda number: set_at.get(number, ""), reverse=True)
        self.leaders = [one for one in scores.leaders().values() if one.wins or one.ties]

    def _owner(self, kernel: Kernel, run: RunRow) -> Kernel:
        project = project_title(self._snapshot, run.implementation)
        return Kernel(project, "") if project else kernel

    def records(self, window: slice) -> Records:
        found = [contest.record() for contest in contests(self._snapshot, self.groups[window])]
        return Records(len(self.groups), self.contested, self.leaders, found)


def ledger(snapshot: Snapshot, ref: str | None = None, hardware: str | None = None) -> Ledger:
    """Of the groups that `ref` leads to, on that `hardware`."""
    among = None
    if ref is not None:
        among = [group.id for group in groups_of(snapshot, group_targets(snapshot, ref))[1]]
    wanted = None if hardware is None else hardware_matching(snapshot, hardware)
    name_of = cache(partial(hardware_of, snapshot))
    groups = snapshot.coverage.groups(snapshot.evidence.removed, among)
    return Ledger(
        snapshot, (g for g in groups if wanted is None or key_of(name_of(g.environment)) in wanted)
    )
