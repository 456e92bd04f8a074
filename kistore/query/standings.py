"""One group, ranked."""

from collections.abc import Iterator
from functools import cached_property

from kistore.cache.rows import GroupRow, RunRow
from kistore.manifests.labels import role_of
from kistore.query.caveats import group_caveats, partial_rank
from kistore.query.groups import groups_beside
from kistore.query.snapshot import Snapshot
from kistore.query.titles import contender_title, run_title
from kistore.ranking.measurement import NO_METRIC, Measured, metric_from_key, sign_of, speedup
from kistore.ranking.ranks import in_shown_order, ties
from kistore.results.groups import Placing, Primary, Rival


class Standings:
    def __init__(self, snapshot: Snapshot, group: GroupRow) -> None:
        self.snapshot, self.group = snapshot, group
        self.direction = group.direction
        self.eligible: list[RunRow] = []
        self.excluded: list[RunRow] = []
        removed = snapshot.evidence.removed
        for run in self.snapshot.tables.runs_in(group.id):
            stands = run.status == "passed" and not run.impossible and run.digest not in removed
            (self.eligible if stands else self.excluded).append(run)
        self.excluded.sort(key=lambda run: run.digest)
        self.ties = ties(self.eligible, self.direction)

    @cached_property
    def ranks(self) -> dict[str, int]:
        return {run.digest: rank for rank, tie in enumerate(self.ties, 1) for run in tie}

    @cached_property
    def left_out(self) -> list[RunRow]:
        """`excluded`, and the rivals that measured nothing, which are in a group of their own."""
        beside = groups_beside(self.snapshot, self.group)
        unmeasured = (
            run
            for group in beside
            if group.metric == NO_METRIC
            for run in self.snapshot.tables.runs_in(group.id)
        )
        return [*self.excluded, *sorted(unmeasured, key=lambda run: run.digest)]

    @cached_property
    def bests(self) -> dict[str, RunRow]:
        """Each ranked implementation's best run, from the best down."""
        sign, found = sign_of(self.direction), dict[str, RunRow]()
        for run in sorted(self.eligible, key=lambda run: (sign * run.value, run.digest)):
            found.setdefault(run.implementation, run)
        return found

    @cached_property
    def winners(self) -> list[RunRow]:
        """Those of `bests` that have rank 1."""
        return [run for run in self.bests.values() if self.ranks[run.digest] == 1]

    def is_tied(self, run: RunRow) -> bool:
        """With a run of another implementation."""
        tie = self.ties[self.ranks[run.digest] - 1]
        return any(other.implementation != run.implementation for other in tie)

    @property
    def unit(self) -> str | None:
        metric = metric_from_key(self.group.metric)
        return metric and metric.unit

    @property
    def is_source_native(self) -> bool:
        return any(run.source for run in self.eligible)

    def ordered(self) -> Iterator[tuple[int, RunRow]]:
        """Evidence only orders a tie, so it is looked up only for the ties that are reached."""
        for rank, tie in enumerate(self.ties, 1):
            for run in in_shown_order(
                tie, lambda run: self.snapshot.evidence.level(self.group, run)
            ):
                yield rank, run

    def look_up(self) -> None:
        """For a caller that will describe every run."""
        runs = (*self.eligible, *self.excluded)
        implementations = {run.implementation for run in runs}
        self.snapshot.stored.load(implementations)
        self.snapshot.label.load([*implementations, *(run.digest for run in runs)])

    def listed(self) -> Iterator[RunRow]:
        """The ranked runs, and then those that are left out."""
        yield from (run for _, run in self.ordered())
        yield from self.excluded

    @cached_property
    def best(self) -> RunRow | None:
        return self.best_of(self.ties[0] if self.ties else [])

    @cached_property
    def baselines(self) -> set[str]:
        """The ranked implementations that are labelled as the baseline."""
        candidates = self.snapshot.tables.baselines_among({r.implementation for r in self.eligible})
        label = self.snapshot.label
        return {digest for digest in candidates if role_of(label(digest)) == "baseline"}

    @cached_property
    def baseline(self) -> RunRow | None:
        """The baseline's best run, so that no speed-up rests on the baseline's bad day."""
        baselines = self.baselines
        return self.best_of([run for run in self.eligible if run.implementation in baselines])

    def best_of(self, runs: list[RunRow]) -> RunRow | None:
        sign = sign_of(self.direction)
        return min(runs, key=lambda run: (sign * run.value, run.digest), default=None)

    def speedup(self, run: RunRow, other: RunRow | None) -> float | None:
        if other is None or run.digest not in self.ranks:
            return None
        return speedup(run.value, other.value, self.direction)

    def rival(self, run: RunRow, other: RunRow | None) -> Rival | None:
        if other is None or other.digest == run.digest:
            return None
        title = contender_title(self.snapshot, other)
        return Rival(other.digest, title, other.value, self.speedup(run, other))

    def placing(self, run: RunRow) -> Placing:
        return Placing(
            run.digest,
            run_title(self.snapshot, self.group, run),
            primary_view(self.group, run),
            self.ranks.get(run.digest),
            len(self.eligible),
            self.rival(run, self.baseline),
            self.snapshot.evidence.run_exclusions(run),
            self.caveats_of(run),
        )

    @cached_property
    def caveats(self) -> list[str]:
        return group_caveats(self.snapshot, self.group)

    def caveats_of(self, run: RunRow) -> list[str]:
        rank = self.ranks.get(run.digest)
        return (
            [*partial_rank(self.snapshot, self.group, run, rank, len(self.eligible)), *self.caveats]
            if rank
            else []
        )


def primary_view(group: GroupRow, run: RunRow) -> Primary | None:
    metric = metric_from_key(group.metric)
    return primary_from(metric and Measured(metric, run.value, run.low, run.high, run.samples))


def primary_from(measured: Measured | None) -> Primary | None:
    if measured is None:
        return None
    metric, value, low, high, samples = measured
    return Primary(
        metric.name, metric.statistic, metric.unit, value, metric.direction, low, high, samples
    )
