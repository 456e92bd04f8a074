"""One group as a contest between kernels, and the tally of many."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from kistore.batches import batched
from kistore.cache.rows import GroupRow, RunRow
from kistore.manifests.canonical import json_digest
from kistore.query.coverage.names import kernel_name
from kistore.query.groups import group_fields
from kistore.query.records import project_title
from kistore.query.series import series_of
from kistore.query.snapshot import Snapshot
from kistore.query.standings import Standings
from kistore.query.titles import contender_title, suite_note, unique
from kistore.ranking.measurement import sign_of
from kistore.results.coverage import GroupRecord, Leader, RecordHolder
from kistore.trust.evidence import LEVELS

_GROUPS_AT_ONCE = 200


class Kernel(NamedTuple):
    """One contender in all its revisions: beating one's own last commit wins nothing.

    The name counts too, since a collection may give all its kernels one entry point.
    """

    name: str
    series: str


def _kernel_of(snapshot: Snapshot, run: RunRow) -> Kernel:
    name = kernel_name(contender_title(snapshot, run))
    return Kernel(name, series_of(snapshot, run.implementation))


class Contest:
    """`entrants` has each kernel's best run, best first, and `holders` those of rank 1."""

    def __init__(self, snapshot: Snapshot, group: GroupRow, front: list[RunRow]) -> None:
        self.snapshot, self.group = snapshot, group
        self.entrants: dict[Kernel, RunRow] = {}
        sign = sign_of(group.direction)
        for run in sorted(front, key=lambda run: (sign * run.value, run.moment, run.digest)):
            self.entrants.setdefault(_kernel_of(snapshot, run), run)
        self.is_contested = len(self.entrants) > 1

    @cached_property
    def _standings(self) -> Standings:
        return Standings(self.snapshot, self.group)

    @cached_property
    def holders(self) -> dict[Kernel, RunRow]:
        if not self.is_contested:
            return self.entrants
        first = {run.digest for run in self._standings.ties[0]}
        return {kernel: run for kernel, run in self.entrants.items() if run.digest in first}

    def record(self) -> GroupRecord:
        holders, entrants = list(self.holders.values()), list(self.entrants.values())
        runner_up = entrants[len(holders)] if entrants[len(holders) :] else None
        return GroupRecord(
            **group_fields(self.snapshot, self.group),
            holders=list(map(self._holder, holders)),
            contenders=len(entrants),
            runs=len(self._standings.eligible),
            runner_up=self._standings.rival(holders[0], runner_up),
            aggregate=suite_note(self.snapshot, self.group),
        )

    def _holder(self, run: RunRow) -> RecordHolder:
        snapshot = self.snapshot
        return RecordHolder(
            digest=run.digest,
            implementation=run.implementation,
            title=contender_title(snapshot, run),
            project=project_title(snapshot, run.implementation),
            value=run.value,
            observed_at=run.observed,
            evidence=LEVELS[snapshot.evidence.level(self.group, run)],
            flags=snapshot.evidence.flags(self.group, run),
        )


def contests(snapshot: Snapshot, groups: Iterable[int]) -> Iterator[Contest]:
    """Of groups that have a ranked run, in the order given."""
    for numbers in batched(groups, _GROUPS_AT_ONCE):
        rows, fronts = snapshot.tables.groups_among(numbers), defaultdict(list)
        runs = snapshot.coverage.front_runners(rows, snapshot.evidence.removed)
        for run in runs:
            fronts[run.grp].append(run)
        implementations = {run.implementation for run in runs}
        snapshot.stored.load(implementations)
        snapshot.label.load(implementations)
        by_number = {row.id: row for row in rows}
        yield from (Contest(snapshot, by_number[number], fronts[number]) for number in numbers)


class Scores:
    """How each contender has fared."""

    def __init__(self) -> None:
        self._counts: defaultdict[Kernel, Counter[str]] = defaultdict(Counter)
        self._fields: defaultdict[Kernel, set[str]] = defaultdict(set)

    def add(self, entrants: Iterable[Kernel], holders: Iterable[Kernel], field: str = "") -> None:
        """One group, in a `field` such as its operation. To meet only oneself wins nothing."""
        entered, holding = set(entrants), set(holders)
        outcome = "unopposed" if len(entered) == 1 else "wins" if len(holding) == 1 else "ties"
        for one in entered:
            self._counts[one]["contests"] += len(entered) > 1
            self._counts[one][outcome] += one in holding
            self._fields[one].add(field)

    def leaders(self) -> dict[Kernel, Leader]:
        """Those that hold any record: most wins first, then most ties."""
        held = {
            one: (count["wins"], count["ties"], count["unopposed"])
            for one, count in sorted(self._counts.items())
        }
        order = [one for one in sorted(held, key=held.__getitem__, reverse=True) if any(held[one])]
        return {
            one: Leader(title, self._counts[one]["contests"], *held[one])
            for one, title in zip(order, self._titles(order), strict=True)
        }

    def _titles(self, kernels: list[Kernel]) -> Iterable[str]:
        """Those of one name are told apart by their fields, and failing that by a digest."""
        uses, titles = Counter(one.name for one in kernels), {}
        for one in kernels:
            fields = sorted(filter(None, self._fields[one])) if uses[one.name] > 1 else []
            told = ", ".join(fields[:2]) + (", …" if fields[2:] else "")
            titles[json_digest(list(one))] = f"{one.name} ({told})" if told else one.name
        return unique(titles).values()
