"""Which runs a new run is judged with, and which against."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from kistore.cache.rows import GroupRow, RunRow
from kistore.manifests import kinds
from kistore.manifests.canonical import Json, dig
from kistore.manifests.labels import current_label
from kistore.manifests.naming import UNCOMMITTED
from kistore.manifests.units import Direction
from kistore.query.caveats import directed_twin
from kistore.query.series import owner_of, series_of
from kistore.query.snapshot import Snapshot
from kistore.ranking.measurement import metric_from_key
from kistore.ranking.regression import WINDOW

# Whether runs of the first source revision may be a baseline for the second.
Precedes = Callable[[str | None, str | None], bool]


class Pinned(NamedTuple):
    """A chosen baseline: the runs that `holds`. `run` is the one that was named, if any."""

    holds: Callable[[RunRow], bool]
    run: RunRow | None = None


class Benchmark(NamedTuple):
    """`runs` are all of its revision's in the group, oldest first; `run` stands for them."""

    group: GroupRow
    series: str
    revision: str | None
    run: RunRow
    runs: list[RunRow]


def revision_of(snapshot: Snapshot, implementation: str) -> str | None:
    source = dig(snapshot.spec(implementation), "projectRevision") or {}
    revision: str | None = source.get("commit") or source.get("version")
    # An edited checkout is other code than its commit, and is compared with it.
    is_edited = "commit" in source and source.get("version") == UNCOMMITTED
    return f"{revision} {UNCOMMITTED}" if is_edited else revision


def same_revision(one: str | None, other: str | None) -> bool:
    """A commit may be abbreviated. Runs with no revision are never known to share one."""
    if one is None or other is None:
        return False
    short, long = sorted((one, other), key=len)
    return short == long or (len(short) >= 7 and len(long) in (40, 64) and long.startswith(short))


def in_time(runs: Iterable[RunRow]) -> list[RunRow]:
    return sorted(runs, key=lambda run: (run.moment, run.digest))


def is_measured(run: RunRow) -> bool:
    return run.status == "passed" and run.value is not None and not run.impossible


class Added(NamedTuple):
    """What the store has gained since the commit that a check starts from."""

    runs: set[str]
    receipts: set[str]


class Baselines:
    def __init__(
        self, snapshot: Snapshot, added: Added, precedes: Precedes | None, pinned: Pinned | None
    ) -> None:
        self.snapshot = snapshot
        self.added, self.new_receipts = added
        self.precedes, self.pinned = precedes, pinned
        rulings = snapshot.evidence.rulings
        self.removed = snapshot.evidence.removed
        self.accepted = {
            statement.spec["subject"]
            for statement in snapshot.tables.attestations_of_type("slowdown_accepted")
            if rulings.may_remove(statement) and not rulings.is_withdrawn(statement)
        }
        self._label = cache(self._read_label)
        self._series = cache(lambda *key: series_of(snapshot, key[0], self._label(*key)))
        self.revision = cache(lambda implementation: revision_of(snapshot, implementation))
        self.group = cache(lambda group: snapshot.tables.group(group))
        self.groups_of = cache(lambda workload: snapshot.tables.groups_of(kinds.WORKLOAD, workload))
        self._by_series = cache(self._split)

    def _read_label(self, implementation: str, is_new: bool) -> Json:
        """An earlier run keeps the label that it had, or a relabel could take a baseline away."""
        entries = self.snapshot.entries(implementation)
        return current_label([e for e in entries if is_new or e.receipt not in self.new_receipts])

    def series(self, run: RunRow) -> str:
        return self._series(run.implementation, run.digest in self.added)

    def owner(self, run: RunRow) -> str | None:
        label = self._label(run.implementation, run.digest in self.added)
        return owner_of(self.snapshot, run.implementation, label)

    def _split(self, group: int) -> dict[str, list[RunRow]]:
        found = defaultdict(list)
        for run in in_time(self.snapshot.tables.runs_in(group)):
            if run.digest not in self.removed:
                found[self.series(run)].append(run)
        return found

    def benchmarks(self) -> list[Benchmark]:
        """The added runs, gathered. A failure under any metric speaks for its whole benchmark."""
        rows = (self.snapshot.tables.run(digest) for digest in self.added - self.removed)
        found: dict[tuple[object, ...], Benchmark] = {}
        for run in in_time(filter(None, rows)):
            if run.status == "passed" and run.value is None:
                continue
            group, series = self.group(run.grp), self.series(run)
            new = Benchmark(group, series, self.revision(run.implementation), run, [])
            runs = [other for other in self._family(new) if self._is_own(new, other)]
            if failed := [other for other in runs if other.status != "passed"]:
                new = new._replace(group=self.group(failed[-1].grp), run=failed[-1], runs=runs)
            else:
                measured = [other for other in runs if other.grp == run.grp and is_measured(other)]
                new = new._replace(run=run if is_measured(run) else (measured or [run])[-1])
                new = new._replace(runs=measured or [run])
            found[new.group.id, series, new.revision] = new
        return list(found.values())

    def _family(self, benchmark: Benchmark) -> list[RunRow]:
        """The series' runs under every metric, since one that failed may have none."""
        own = benchmark.group
        return in_time(
            run
            for group in self.groups_of(own.workload)
            if (group.protocol, group.environment) == (own.protocol, own.environment)
            for run in self._by_series(group.id).get(benchmark.series, ())
        )

    def _is_own(self, benchmark: Benchmark, run: RunRow) -> bool:
        revision = self.revision(run.implementation)
        if benchmark.revision is None:
            return revision is None and run.digest in self.added
        return same_revision(revision, benchmark.revision)

    def direction(self, benchmark: Benchmark) -> Direction:
        """One job that forgets --direction must not turn the gate round."""
        return (directed_twin(self.snapshot, benchmark.group) or benchmark.group).direction

    def is_accepted(self, benchmark: Benchmark) -> bool:
        return any(run.digest in self.accepted for run in benchmark.runs)

    def of(self, benchmark: Benchmark) -> list[RunRow]:
        """Its baseline, oldest first."""
        if benchmark.run.status != "passed":
            return self._chosen(benchmark, self._family(benchmark))
        named = self.pinned.run if self.pinned else None
        is_here = named and named.grp == benchmark.group.id
        rival = [named] if named and is_here and named.digest not in self.removed else []
        return self._chosen(benchmark, self._in_its_unit(benchmark)) or self._chosen(
            benchmark, rival
        )

    def _in_its_unit(self, benchmark: Benchmark) -> list[RunRow]:
        """The series' runs of this metric. A harness may print GB/s one day, and MB/s the next."""
        own, found = benchmark.group, []
        ours = metric_from_key(own.metric)
        for run in self._family(benchmark):
            theirs = metric_from_key(self.group(run.grp).metric)
            if run.grp == own.id:
                found.append(run)
            elif ours and theirs and (factor := theirs.factor_to(ours)):
                value, low, high = (v and v * factor for v in (run.value, run.low, run.high))
                found.append(run._replace(grp=own.id, value=value, low=low, high=high))
        return found

    def elsewhere(self, benchmark: Benchmark) -> list[RunRow]:
        """The series' latest earlier runs of this workload in another group, of any revision."""
        own = benchmark.group
        options = [
            [run for run in runs if run.digest not in self.added and is_measured(run)][-WINDOW:]
            for group in self.groups_of(own.workload)
            if group.id != own.id and (runs := self._by_series(group.id).get(benchmark.series))
        ]
        return max(
            filter(None, options),
            key=lambda runs: (self.group(runs[-1].grp).metric == own.metric, runs[-1].moment),
            default=[],
        )

    def may_precede(self, benchmark: Benchmark, run: RunRow) -> bool:
        if self._is_own(benchmark, run):
            return False
        revision = self.revision(run.implementation)
        return self.precedes is None or self.precedes(revision, benchmark.revision)

    def _chosen(self, benchmark: Benchmark, runs: list[RunRow]) -> list[RunRow]:
        if self.pinned:
            held = (run for run in runs if is_measured(run) and self.pinned.holds(run))
            return [run for run in held if not self._is_own(benchmark, run)][-WINDOW:]
        start = benchmark.runs[0].moment
        earlier = [
            run
            for run in runs
            if run.digest not in self.added
            or run.moment < start
            or (self.precedes and not self.precedes(benchmark.revision, None))
        ]
        if self.precedes:
            return self._latest(benchmark, earlier)
        # New runs are not yet known to be good, so they serve only where nothing else does.
        known = [r for r in earlier if r.digest not in self.added or r.digest in self.accepted]
        return self._latest(benchmark, known) or self._latest(benchmark, earlier)

    def _latest(self, benchmark: Benchmark, runs: list[RunRow]) -> list[RunRow]:
        """Back to the last accepted revision. Ancestry is asked no further back than is needed."""
        found: list[RunRow] = []
        accepted = [r for r in runs if r.digest in self.accepted and self.may_precede(benchmark, r)]
        if accepted:
            last = accepted[-1]
            revision = self.revision(last.implementation)
            own = (r for r in runs if same_revision(self.revision(r.implementation), revision))
            runs = runs[runs.index(next(own, last)) :]
        for run in reversed(runs):
            if len(found) == WINDOW:
                break
            if is_measured(run) and self.may_precede(benchmark, run):
                found.append(run)
        return found[::-1]
