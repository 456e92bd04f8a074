"""The regression gate's findings."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from kistore.cache.rows import GroupRow, RunRow
from kistore.manifests import kinds
from kistore.query.caveats import relabels_in
from kistore.query.snapshot import Snapshot
from kistore.query.timeline.absences import Absences, differences
from kistore.query.timeline.baselines import Earlier, Pinned, history_of
from kistore.query.timeline.benchmarks import (
    Benchmark,
    Point,
    Timeline,
    measurements,
    metric_title,
    middle,
    titles,
)
from kistore.query.timeline.readings import Added, Reader, Reading
from kistore.query.timeline.relabels import relabels_since
from kistore.query.timeline.revisions import Revision
from kistore.query.timeline.selection import caveats_of
from kistore.query.titles import run_title
from kistore.ranking.regression import Outcome, Shift, Trial, judge_suite, worsening
from kistore.results.regressions import CheckedBenchmark, CheckResult, VanishedBenchmark
from kistore.trust.rulings import ACCEPTED

# How many of an environment's latest runs are searched for benchmarks that have vanished.
_RECENT = 5_000

_History = dict[Revision, list[Reading]]


class Gate(NamedTuple):
    """What a check is asked. `since` is a commit of the store, and `threshold` a fraction."""

    since: str
    added: Added
    threshold: float
    earlier: Earlier = Benchmark.before
    pinned: Pinned | None = None
    metrics: Sequence[str] = ()
    require_baseline: bool = False
    fail_on_inconclusive: bool = False


class _Case(NamedTuple):
    new: Point
    history: _History
    reference: list[Reading]


def check_result(snapshot: Snapshot, gate: Gate) -> CheckResult:
    check = _Check(snapshot, gate)
    found: dict[str, list[CheckedBenchmark]] = defaultdict(list)
    appeared = []
    for point, verdict, view in check.judged():
        is_waived = verdict not in ("unchanged", "improvement") and check.is_accepted(point)
        found["accepted" if is_waived else verdict].append(view)
        if verdict == "no_baseline":
            appeared.append(point.benchmark)
    for views in found.values():
        views.sort(key=lambda v: (v.change is not None, -abs(v.change or 0), v.title, v.digest))
    vanished = check.absences.vanished(check.news)
    shift = max(check.shifts, key=lambda s: (s.is_doubtful, abs(s.change)), default=None)
    is_doubtful = bool(found["inconclusive"] or (shift and shift.is_doubtful))
    fails = (
        found["regression"]
        or (gate.require_baseline and (found["no_baseline"] or not check.news))
        or (gate.fail_on_inconclusive and is_doubtful)
    )
    gone = (
        VanishedBenchmark(p.runs[-1].run, check.title(p.benchmark, p.runs[-1])) for p in vanished
    )
    return CheckResult(
        ok=not fails,
        since=gate.since,
        commit=snapshot.commit,
        threshold=gate.threshold,
        regressions=found["regression"],
        inconclusive=found["inconclusive"],
        no_baseline=found["no_baseline"],
        accepted=found["accepted"],
        improvements=found["improvement"],
        unchanged=found["unchanged"],
        vanished=sorted(gone, key=lambda view: (view.title, view.digest)),
        relabelled=relabels_since(snapshot, gate.added),
        caveats=check.caveats(appeared),
        suite_shift=shift and shift.change,
        suite_verdict=shift and ("inconclusive" if shift.is_doubtful else _sure(shift.verdict)),
        suggestions=check.absences.suggestions(list(dict.fromkeys(appeared)), vanished),
    )


def _sure(verdict: str) -> str:
    return "unchanged" if verdict == "inconclusive" else verdict


def _around(reader: Reader) -> tuple[set[GroupRow], set[str]]:
    """The groups of the new runs' workloads and their projects' recent ones; and cohorts."""
    tables, added = reader.snapshot.tables, reader.added.runs
    stored = tables.stored(added)
    groups = tables.groups_among({row.group for row in stored.values() if row.group})
    found = {g for own in groups for g in tables.groups_of(kinds.WORKLOAD, own.workload)}
    plain = Reader(reader.snapshot)

    def owner_in(group: GroupRow, rows: Sequence[RunRow]) -> set[str | None]:
        return {reading.owner for reading in plain.of_group(group, rows)}

    owners = {
        owner
        for group in groups
        for owner in owner_in(group, [r for r in tables.runs_in(group.id) if r.digest in added])
    }
    for environment in {group.environment for group in groups}:
        latest = defaultdict(list)
        for run in tables.latest_runs_on(environment, _RECENT + 3 * len(added)):
            latest[run.grp].append(run)
        others = set(tables.groups_among(latest)) - found
        found |= {group for group in others if owner_in(group, latest[group.id]) & owners}
    serving = [digest for digest, row in stored.items() if row.kind == kinds.SERVING_RUN]
    return found, {key for digest in serving for key in tables.cohorts_beside(digest)}


class _Check:
    def __init__(self, snapshot: Snapshot, gate: Gate) -> None:
        self._snapshot, self._gate = snapshot, gate
        reader = Reader(snapshot, gate.added, gate.metrics)
        self._timeline = Timeline(reader, *_around(reader))
        self._benchmarks = self._timeline.benchmarks()
        self._accepted = {s.spec["subject"] for s in snapshot.evidence.in_force(ACCEPTED)}
        self.news = [point for benchmark in self._benchmarks for point in self._new_in(benchmark)]
        self.absences = Absences(self._timeline, self._benchmarks, gate.added)
        self.shifts: list[Shift] = []
        if self.news:
            reader.refuse_unseen()

    def _new_in(self, benchmark: Benchmark) -> Iterator[Point]:
        """All runs of a revision are judged together, as are all new ones that state none."""
        added, unstated = self._gate.added.runs, []
        for revision, runs in benchmark.at.items():
            if (
                new := [reading for reading in runs if reading.run in added]
            ) and revision.is_stated:
                yield Point(benchmark, revision, runs)
            elif new:
                unstated += new
        if unstated:
            yield Point(benchmark, unstated[0].revision, unstated)

    def is_accepted(self, point: Point) -> bool:
        return any(reading.run in self._accepted for reading in point.runs)

    def _case(self, new: Point) -> _Case:
        benchmark, pinned = new.benchmark, self._gate.pinned
        history = history_of(benchmark, self._gate.earlier(benchmark, new.revision), self._accepted)
        if not pinned:
            return _Case(new, history, [])
        others = (runs for at, runs in benchmark.measured.items() if at != new.revision)
        held = [r for runs in others for r in runs if pinned.holds(r)][-20:] or self._rival(new)
        chosen: _History = defaultdict(list)
        for reading in held:
            chosen[reading.revision].append(reading)
        return _Case(new, chosen, held)

    def _rival(self, new: Point) -> list[Reading]:
        """The run that is pinned, if it is another series' in the same group."""
        named, own = self._gate.pinned and self._gate.pinned.run, new.runs[-1]
        return [
            r
            for r in self._timeline.readings
            if r.run == named and r.is_measured and r not in new.runs
            if (r.key, r.metric) == (own.key, own.metric)
        ]

    def judged(self) -> Iterator[tuple[Point, str, CheckedBenchmark]]:
        suites: dict[Hashable, list[_Case]] = defaultdict(list)
        for case in map(self._case, self.news):
            new, last = case.new, list(case.history.values())[-1:]
            if not last:
                yield new, "no_baseline", self._across_groups(new)
            elif any(reading.status != "passed" for reading in new.runs):
                yield new, "regression", self._view(new, last[0])
            elif not any(reading.is_measured for reading in new.runs):
                yield new, "inconclusive", self._view(new, last[0])
            else:
                suites[new.benchmark.suite, new.revision.is_stated and new.revision].append(case)
        for cases in suites.values():
            outcomes, shift = judge_suite(list(map(_trial, cases)), self._gate.threshold)
            if shift and not all(self.is_accepted(case.new) for case in cases):
                self.shifts.append(shift)
            for case, outcome in zip(cases, outcomes, strict=True):
                # A gate asks only whether it got worse.
                is_better = outcome.change is not None and outcome.change < 0
                verdict = _sure(outcome.verdict) if is_better else outcome.verdict
                yield case.new, verdict, self._judged_view(case, outcome)

    def _judged_view(self, case: _Case, outcome: Outcome) -> CheckedBenchmark:
        names, direction = set(outcome.baseline), case.new.benchmark.direction
        level = [runs for revision, runs in case.history.items() if str(revision) in names]

        def is_worse(revision: Revision) -> bool:
            change = worsening(outcome.before, middle(case.history[revision]), direction)
            return (change or 0) > max(self._gate.threshold, (outcome.change or 0) / 2)

        is_slow = outcome.verdict == "regression" and not case.reference
        slow = list(takewhile(is_worse, reversed(case.history))) if is_slow else []
        return replace(
            self._view(case.new, case.reference or [run for runs in level for run in runs]),
            baseline_value=outcome.before,
            change=outcome.change,
            net_change=outcome.net,
            noise=outcome.noise,
            worse_since=str(slow[-1]) if slow else None,
        )

    def _view(self, new: Point, before: list[Reading]) -> CheckedBenchmark:
        failed = [reading for reading in new.runs if reading.status != "passed"]
        measured = [reading for reading in new.runs if reading.is_measured] or new.runs
        newest = (failed or measured)[-1]
        named = [r for r in before if self._gate.pinned and r.run == self._gate.pinned.run]
        return CheckedBenchmark(
            digest=newest.run,
            title=self.title(new.benchmark, newest),
            status=newest.status,
            revision=str(new.revision) if new.revision.is_stated else None,
            runs=[reading.run for reading in (new.runs if failed else measured)],
            value=None if failed else middle(measured),
            unit=new.benchmark.unit,
            direction=new.benchmark.direction,
            baseline=(named or before)[-1].run if before else None,
            baseline_value=middle(before) if before else None,
            baseline_runs=len(before),
            change=None,
            noise=None,
            differences=[],
            net_change=None,
            baseline_revisions=list({str(r.revision): 0 for r in before if r.revision.is_stated}),
            worse_since=None,
        )

    def _across_groups(self, new: Point) -> CheckedBenchmark:
        if new.benchmark.newest.is_further or not (old := self.absences.elsewhere(new.benchmark)):
            return self._view(new, [])
        is_alike = new.benchmark.metric in (None, old.benchmark.metric)
        view = replace(
            self._view(new, old.runs if is_alike else []),
            unit=new.benchmark.unit or old.benchmark.unit,
        )
        if view.value is not None and view.baseline_value is not None:
            view = replace(view, change=worsening(view.baseline_value, view.value, view.direction))
        changes = differences(self._snapshot, old.runs[-1], new.runs[-1])
        return replace(view, differences=list(changes))

    def title(self, benchmark: Benchmark, reading: Reading) -> str:
        if not (reading.group and (row := self._snapshot.tables.run(reading.run))):
            return titles(self._snapshot, [benchmark])[0]
        further = f" · {metric_title(reading)}" if reading.is_further else ""
        return run_title(self._snapshot, reading.group, row) + further

    def caveats(self, appeared: list[Benchmark]) -> list[str]:
        judged = [point.benchmark for point in self.news]
        found = set(caveats_of(judged))
        if removed := len(self._snapshot.evidence.removed.intersection(self._gate.added.runs)):
            found.add(f"Not judged, as retracted or superseded: {removed:,} of the new runs.")
        for revisions in {benchmark.revisions for benchmark in judged}:
            found.update(revisions.caveats())
        # A relabel from before the check starts may be why there is no baseline.
        for group in filter(None, {benchmark.newest.group for benchmark in appeared}):
            found.update(relabels_in(self._snapshot, group))
        return sorted(found)


def _trial(case: _Case) -> Trial:
    return Trial(
        {str(revision): measurements(runs) for revision, runs in case.history.items()},
        measurements(reading for reading in case.new.runs if reading.is_measured),
        case.new.benchmark.direction,
        measurements(case.reference),
    )
