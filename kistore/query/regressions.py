"""The regression gate's findings."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import median
from typing import Any

from kistore.cache.rows import GroupRow, RunRow
from kistore.manifests import kinds
from kistore.manifests.canonical import dig, short
from kistore.manifests.labels import current_label, project_of, role_of
from kistore.query.baselines import Baselines, Benchmark, is_measured, same_revision
from kistore.query.caveats import assumed_direction, directed_twin, relabels_in
from kistore.query.comparison import differing
from kistore.query.snapshot import Snapshot
from kistore.query.titles import run_title
from kistore.ranking.measurement import metric_from_key
from kistore.ranking.regression import Measurement, Trial, judge_suite, worsening
from kistore.results.regressions import CheckedBenchmark, CheckResult, Relabelled, VanishedBenchmark

_RECENT = 5_000


def check_result(
    baselines: Baselines, since: str, threshold: float, require_baseline: bool
) -> CheckResult:
    benchmarks = baselines.benchmarks()
    found: dict[str, list[CheckedBenchmark]] = defaultdict(list)
    for benchmark, verdict, view in _judged(baselines, benchmarks, threshold):
        is_waived = verdict not in ("unchanged", "improvement") and baselines.is_accepted(benchmark)
        found["accepted" if is_waived else verdict].append(view)
    for views in found.values():
        views.sort(key=lambda v: (v.change is not None, -abs(v.change or 0), v.title, v.digest))
    return CheckResult(
        not (found["regression"] or (require_baseline and found["no_baseline"])),
        since,
        baselines.snapshot.commit,
        threshold,
        found["regression"],
        found["inconclusive"],
        found["no_baseline"],
        found["accepted"],
        found["improvement"],
        found["unchanged"],
        _vanished(baselines, benchmarks),
        _relabels(baselines),
        _caveats(baselines, benchmarks, {view.digest for view in found["no_baseline"]}),
    )


def _caveats(baselines: Baselines, benchmarks: list[Benchmark], unjudged: set[str]) -> list[str]:
    snapshot, found = baselines.snapshot, set()
    for group in {benchmark.group for benchmark in benchmarks}:
        if not directed_twin(snapshot, group):
            found.update(assumed_direction(metric_from_key(group.metric)))
    # A relabel from before the check starts may be why there is no baseline.
    for group in {b.group for b in benchmarks if b.run.digest in unjudged}:
        found.update(relabels_in(snapshot, group))
    return sorted(found)


def _judged(
    baselines: Baselines, benchmarks: list[Benchmark], threshold: float
) -> Iterator[tuple[Benchmark, str, CheckedBenchmark]]:
    measured, trials = [], []
    for benchmark in benchmarks:
        before = baselines.of(benchmark)
        if not before:
            yield benchmark, "no_baseline", _across_groups(baselines, benchmark)
        elif not is_measured(benchmark.run):
            # A time of 0 is a fault of the measuring, and says nothing of the code.
            verdict = "inconclusive" if benchmark.run.status == "passed" else "regression"
            yield benchmark, verdict, _view(baselines, benchmark, before)
        else:
            measured.append((benchmark, _view(baselines, benchmark, before)))
            sides = _readings(before), _readings(benchmark.runs)
            trials.append(Trial(*sides, baselines.direction(benchmark)))
    for (benchmark, view), outcome in zip(measured, judge_suite(trials, threshold), strict=True):
        verdict, typical, _, change, noise = outcome
        yield benchmark, verdict, replace(view, baseline_value=typical, change=change, noise=noise)


def _readings(runs: list[RunRow]) -> list[Measurement]:
    return [Measurement(run.value, run.low, run.high) for run in runs]


def _view(baselines: Baselines, benchmark: Benchmark, before: list[RunRow]) -> CheckedBenchmark:
    run, named = benchmark.run, baselines.pinned.run if baselines.pinned else None
    before = [other for other in before if other.grp == before[-1].grp]
    group = baselines.group(before[-1].grp) if before else benchmark.group
    metric = metric_from_key(group.metric)
    return CheckedBenchmark(
        digest=run.digest,
        title=run_title(baselines.snapshot, benchmark.group, run),
        status=run.status,
        revision=benchmark.revision,
        runs=[other.digest for other in benchmark.runs],
        value=median(other.value for other in benchmark.runs) if run.status == "passed" else None,
        unit=metric.unit if metric else None,
        direction=baselines.direction(benchmark._replace(group=group)),
        baseline=(named if named and named in before else before[-1]).digest if before else None,
        baseline_value=median(other.value for other in before) if before else None,
        baseline_runs=len(before),
        change=None,
        noise=None,
        differences=[],
    )


def _across_groups(baselines: Baselines, benchmark: Benchmark) -> CheckedBenchmark:
    if not (before := baselines.elsewhere(benchmark)):
        return _view(baselines, benchmark, [])
    old, new = baselines.group(before[-1].grp), benchmark.group
    is_alike = old.metric == new.metric or not is_measured(benchmark.run)
    view = _view(baselines, benchmark, before if is_alike else [])
    if view.value is not None and view.baseline_value is not None:
        view = replace(view, change=worsening(view.baseline_value, view.value, view.direction))
    return replace(view, differences=list(_differences(baselines.snapshot, old, new)))


def _differences(snapshot: Snapshot, old: GroupRow, new: GroupRow) -> Iterator[str]:
    for part in ("environment", "protocol"):
        digests = getattr(old, part), getattr(new, part)
        was, now = (snapshot.spec(digest) or short(digest) for digest in digests)
        yield from _changed(part, was, now)
    yield from _changed("metric", old.metric, new.metric)


def _changed(path: str, was: Any, now: Any) -> Iterator[str]:
    for difference in differing(path, [was, now]):
        before, after = ("unset" if value is None else value for value in difference.values)
        yield f"{difference.field.lstrip('.')}: {before} → {after}"


def _vanished(baselines: Baselines, benchmarks: list[Benchmark]) -> list[VanishedBenchmark]:
    """What a project's previous revision measured in an environment, and the new ones do not."""
    snapshot = baselines.snapshot
    suites = {(b.group.environment, baselines.owner(b.run)): b for b in benchmarks}
    present = {(b.series, b.group.workload) for b in benchmarks}
    found = {}
    for (environment, project), benchmark in suites.items():
        latest = snapshot.tables.latest_runs_on(environment, _RECENT + 3 * len(baselines.added))
        runs = [
            run
            for run in latest
            if run.digest not in baselines.removed and baselines.owner(run) == project
        ]
        present |= {
            _identity(baselines, run)
            for run in runs
            if same_revision(baselines.revision(run.implementation), benchmark.revision)
        }
        for run in _previous(baselines, benchmark, runs):
            found[_identity(baselines, run)] = run
    gone = (
        VanishedBenchmark(run.digest, run_title(snapshot, baselines.group(run.grp), run))
        for identity, run in found.items()
        if identity not in present
    )
    return sorted(gone, key=lambda view: (view.title, view.digest))


def _previous(baselines: Baselines, benchmark: Benchmark, runs: list[RunRow]) -> list[RunRow]:
    """The last revision's runs, oldest first; with no revisions, those of the last day."""
    old = [run for run in runs if run.digest not in baselines.added]
    last = next((run for run in old if baselines.may_precede(benchmark, run)), None)
    if last is None:
        return []
    revision = baselines.revision(last.implementation)
    return [
        run
        for run in reversed(old)
        if baselines.revision(run.implementation) == revision
        and (revision or run.moment[:10] == last.moment[:10])
    ]


def _identity(baselines: Baselines, run: RunRow) -> tuple[str, str]:
    return baselines.series(run), baselines.group(run.grp).workload


def _relabels(baselines: Baselines) -> list[Relabelled]:
    """Each label that a new receipt replaced, or gave a project or a role that it lacked."""
    snapshot, found = baselines.snapshot, []
    for receipt in sorted(baselines.new_receipts):
        digests = [entry["digest"] for entry in dig(snapshot.spec(receipt), "entries") or ()]
        measured = _with_earlier_runs(baselines, digests)
        for digest in snapshot.tables.relabelled_among(digests) | measured:
            entries = sorted(snapshot.entries(digest), key=lambda e: (e.added, e.receipt))
            (own,) = (entry for entry in entries if entry.receipt == receipt)
            older = entries[: entries.index(own)]
            before = [e for e in entries if e in older or e.receipt not in baselines.new_receipts]
            was, now = current_label(before), current_label([*before, own])
            is_telling = any(fact(was) != fact(now) for fact in (project_of, role_of))
            is_telling &= bool(before) or digest in measured
            if (own.replaces or is_telling) and (changes := list(_changed("", was, now))):
                commit = snapshot.files.commit_adding(kinds.RECEIPT, receipt)
                title = snapshot.title(digest, snapshot.kind(digest) or kinds.IMPLEMENTATION)
                found.append(Relabelled(digest, title, commit, changes))
    return sorted(found, key=lambda view: (view.title, view.digest))


def _with_earlier_runs(baselines: Baselines, digests: list[str]) -> set[str]:
    """The implementations among them whose very first label can move runs to another series."""
    runs = baselines.snapshot.tables.runs_of(digests)
    return {run.implementation for run in runs if run.digest not in baselines.added}
