"""Two revisions, or two implementations, benchmark by benchmark."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import replace
from itertools import islice
from statistics import geometric_mean
from typing import NamedTuple

from kistore.errors import AmbiguousError, NotFoundError, UsageError
from kistore.manifests import kinds
from kistore.manifests.naming import abbreviated
from kistore.manifests.units import unit_of
from kistore.query import refs
from kistore.query.snapshot import Snapshot
from kistore.query.timeline.baselines import history_of
from kistore.query.timeline.benchmarks import (
    Benchmark,
    Point,
    Timeline,
    measurements,
    middle,
    titles,
)
from kistore.query.timeline.links import Links, links_in
from kistore.query.timeline.naming import revisions_named
from kistore.query.timeline.readings import Reader, Reading
from kistore.query.timeline.revisions import Revision, Revisions
from kistore.query.timeline.selection import Selection, caveats_of, mixed_kernels, selected
from kistore.ranking.measurement import sign_of, speedup
from kistore.ranking.paired import Paired
from kistore.ranking.regression import Outcome, Trial, judge_suite, worsening
from kistore.results.timeline import Diff, DiffRow, Unpaired

_LISTED = 5


class _Pair(NamedTuple):
    """A side is None if it lacks the benchmark."""

    old: Point | None
    new: Point | None

    @property
    def either(self) -> Point:
        point = self.new or self.old
        assert point
        return point


class _Sides(NamedTuple):
    old: str
    new: str
    pairs: list[_Pair]
    caveats: list[str]
    are_revisions: bool


def diff(snapshot: Snapshot, old: str, new: str, wanted: Selection, threshold: float) -> Diff:
    return diff_among(snapshot, selected(snapshot, wanted), old, new, threshold)


def diff_among(
    snapshot: Snapshot, benchmarks: list[Benchmark], old: str, new: str, threshold: float
) -> Diff:
    sides = _of_revisions(snapshot, benchmarks, old, new)
    return _compared(
        snapshot, sides or _of_implementations(snapshot, benchmarks, old, new), threshold
    )


def diff_of_runs(
    snapshot: Snapshot, old: Set[str], new: Set[str], judged: Mapping[str, Paired], threshold: float
) -> Diff:
    """Of just these runs, which were measured in turn and `judged`. Its sides have no names."""
    pairs = [
        _Pair(_among(benchmark, old), _among(benchmark, new))
        for benchmark in _benchmarks_of(snapshot, old | new)
    ]
    return _compared(
        snapshot, _Sides("", "", [p for p in pairs if any(p)], [], True), threshold, judged
    )


def diff_from_previous(snapshot: Snapshot, runs: Set[str], threshold: float) -> Diff | None:
    """Of their benchmarks, against the nearest revision before theirs that has one of them."""
    news = [point for b in _benchmarks_of(snapshot, runs) if (point := _among(b, runs))]
    earlier = [
        (new.benchmark.revisions.position[revision], revision, new)
        for new in news
        for revision in islice(new.benchmark.before(new.revision), 1)
    ]
    if not earlier:
        return None
    _, old, (benchmark, new, _) = max(earlier, key=lambda found: found[0])
    own = [p.benchmark for p in news if p.benchmark.revisions is benchmark.revisions]
    return _compared(
        snapshot, _Sides(str(old), str(new), _pairs(own, old, new), [], True), threshold
    )


def _benchmarks_of(snapshot: Snapshot, runs: Set[str]) -> list[Benchmark]:
    stored = snapshot.tables.stored(runs)
    groups = snapshot.tables.groups_among({row.group for row in stored.values() if row.group})
    serving = (digest for digest, row in stored.items() if row.kind == kinds.SERVING_RUN)
    cohorts = set(filter(None, map(snapshot.tables.cohort_of, serving)))
    return Timeline(Reader(snapshot), groups, cohorts).benchmarks()


def _among(benchmark: Benchmark, runs: Set[str]) -> Point | None:
    own = [reading for found in benchmark.at.values() for reading in found if reading.run in runs]
    return Point(benchmark, own[-1].revision, own) if own else None


def _pairs(benchmarks: Sequence[Benchmark], old: Revision, new: Revision) -> list[_Pair]:
    return [
        _Pair(*(Point(b, at, b.at[at]) if at in b.at else None for at in (old, new)))
        for b in benchmarks
        if old in b.at or new in b.at
    ]


def _compared(
    snapshot: Snapshot, sides: _Sides, threshold: float, judged: Mapping[str, Paired] | None = None
) -> Diff:
    shown = [pair.either.benchmark for pair in sides.pairs]
    named = list(
        zip(titles(snapshot, shown, with_series=sides.are_revisions), sides.pairs, strict=True)
    )
    both = [(title, pair.old, pair.new) for title, pair in named if pair.old and pair.new]
    rows, doubts = _rows(both, threshold, sides.are_revisions)
    mixed = mixed_kernels(snapshot, shown) if sides.are_revisions else []
    if judged:
        rows, doubts = [_as_judged(row, judged) for row in rows], []
    if not both:
        doubts.append(
            "No benchmark was measured on both sides, with one environment and protocol. "
            "`kistore link` joins what was renamed or moved."
        )
    return _summed_up(
        Diff(
            sides.old,
            sides.new,
            threshold,
            rows,
            None,
            [_unpaired(title, pair.old) for title, pair in named if pair.old and not pair.new],
            [_unpaired(title, pair.new) for title, pair in named if pair.new and not pair.old],
            [*sides.caveats, *doubts, *caveats_of(shown), *mixed],
        ),
        bool(judged),
    )


def _as_judged(row: DiffRow, judged: Mapping[str, Paired]) -> DiffRow:
    known = next((judged[run] for run in row.after_runs if run in judged), None)
    if known is None or None in (row.before, row.after):
        return row
    verdict, before, after, change = known
    return replace(row, before=before, after=after, change=change, verdict=verdict)


def _speedup(row: DiffRow) -> float | None:
    """From its change, which paired rounds tell better than the two medians do."""
    after = None if row.change is None else 1 + sign_of(row.direction) * row.change
    return speedup(after, 1, row.direction) if after else None


def _summed_up(found: Diff, is_paired: bool) -> Diff:
    """With its rows worst first, and their geometric mean."""
    ratios = [
        ratio
        for row in found.rows
        if row.before is not None and row.after is not None
        if (ratio := _speedup(row) if is_paired else speedup(row.after, row.before, row.direction))
    ]
    lacking = len(found.rows) - len(ratios)
    caveat = f"The geometric mean leaves out {lacking:,} of the rows, which have no ratio."

    def badness(row: DiffRow) -> tuple[bool, float, str]:
        return (
            row.verdict != "regression",
            -(math.inf if row.change is None else row.change),
            row.title,
        )

    return replace(
        found,
        rows=sorted(found.rows, key=badness),
        speedup=geometric_mean(ratios) if ratios else None,
        caveats=[*found.caveats, *([caveat] if lacking else [])],
    )


def _of_revisions(
    snapshot: Snapshot, benchmarks: list[Benchmark], old: str, new: str
) -> _Sides | None:
    """None if neither word names a revision."""
    caveats: list[str] = []
    projects = {benchmark.revisions: benchmark.newest.owner for benchmark in benchmarks}
    named = {
        revisions: [_revision(snapshot, revisions, word, caveats) for word in (old, new)]
        for revisions in projects
    }
    complete = {revisions: (a, b) for revisions, (a, b) in named.items() if a and b}
    if len(complete) > 1:
        listed = ", ".join(sorted(str(projects[revisions]) for revisions in complete)[:_LISTED])
        raise AmbiguousError(f"several projects have both revisions ({listed}): give --project")
    if not complete:
        for revisions, (first, second) in named.items():
            if (first or second) and not _implementations(snapshot, new if first else old):
                raise _unknown(snapshot, new if first else old, [revisions])
        return None
    ((revisions, (first, second)),) = complete.items()
    if first == second:
        before = next(revisions.before(first, revisions.ordered), None)
        hint = f" The one before it is {abbreviated(str(before))}." if before else ""
        raise UsageError(
            f'"{old}" and "{new}" are one revision, {abbreviated(str(first))}. An add is no new '
            f"revision, and a branch is its newest commit that was measured.{hint}"
        )
    pairs = _pairs([b for b in benchmarks if b.revisions is revisions], first, second)
    return _Sides(str(first), str(second), pairs, caveats, True)


def _revision(
    snapshot: Snapshot, revisions: Revisions, word: str, caveats: list[str]
) -> Revision | None:
    if found := revisions_named(word, revisions.ordered, snapshot.checkouts):
        return max(found, key=revisions.position.__getitem__)
    if not (revisions.has_branch(word) and (line := revisions.on_branch(word))):
        return None
    newest = (
        [revision for revision in line if revision.name == line[-1].name and revision.edits is None]
        or line
    )[-1]
    caveats.append(f"{word} stands for the newest revision that was measured on it.")
    return newest


def _unknown(snapshot: Snapshot, word: str, projects: Sequence[Revisions]) -> NotFoundError:
    newest = [str(revision) for revisions in projects for revision in revisions.ordered[-_LISTED:]]
    listed = ", ".join(abbreviated(revision) for revision in newest[-_LISTED:]) or "none"
    said = f'"{word}" names no revision or implementation with runs that stand'
    graphs = [revisions.graph for revisions in projects if revisions.graph]
    if commit := next(filter(None, (graph.measured_commit(word) for graph in graphs)), None):
        said = f'"{word}" is the commit {commit[:7]}, which has no runs here: measure it first'
    elif word.endswith("+"):
        said = f'"{word}" names uncommitted edits that have no runs here: measure them first'
    elif not graphs:
        said += "; a branch or HEAD needs the code's checkout, so run this there or give --checkout"
    return NotFoundError(f"{said}. The newest revisions are: {listed}")


def _implementations(snapshot: Snapshot, word: str) -> set[str]:
    """A run stands for itself."""
    wanted = (kinds.IMPLEMENTATION, kinds.CONFIGURATION, kinds.RUN, kinds.SERVING_RUN)
    try:
        return {t.digest for t in refs.resolve_all(snapshot, word, wanted) if t.kind in wanted}
    except AmbiguousError:
        raise
    except NotFoundError:
        return set()


def _of_implementations(
    snapshot: Snapshot, benchmarks: list[Benchmark], old: str, new: str
) -> _Sides:
    sides, caveats, links = [], [], links_in(snapshot)
    for word in (old, new):
        if not (digests := _implementations(snapshot, word)):
            raise _unknown(snapshot, word, list({benchmark.revisions for benchmark in benchmarks}))
        points, has_others = _current(benchmarks, digests)
        side = {_meeting(links, point.benchmark): point for point in points}
        if len(side) < len(points):
            raise AmbiguousError(
                f'"{word}" names several series in one group: name one by its title'
            )
        if has_others:
            listed = ", ".join(sorted({str(point.revision) for point in points})[:_LISTED])
            caveats.append(f"{word} stands for its current revision: {listed}.")
        sides.append(side)
    if sides[0] and sides[0] == sides[1]:
        raise UsageError(f'"{old}" and "{new}" are the same runs')
    pairs = [_Pair(sides[0].get(key), sides[1].get(key)) for key in sides[0] | sides[1]]
    return _Sides(old, new, pairs, caveats, False)


def _current(benchmarks: list[Benchmark], digests: set[str]) -> tuple[list[Point], bool]:
    """These runs at each series' current revision, and whether that leaves any out."""
    series: dict[str, list[Point]] = defaultdict(list)
    for benchmark in benchmarks:
        own: dict[object, list[Reading]] = defaultdict(list)
        for revision, runs in benchmark.at.items():
            own[revision.is_stated and revision] += [
                r for r in runs if r.implementation in digests or r.run in digests
            ]
        for runs in filter(None, own.values()):
            series[runs[-1].place.series].append(Point(benchmark, runs[-1].revision, runs))
    found = []
    for points in series.values():
        current = points[0].benchmark.revisions.current(point.revision for point in points)
        found += [
            p
            for p in points
            if p.revision == current or not (p.revision.is_stated or current.is_stated)
        ]
    return found, len(found) < sum(map(len, series.values()))


def _meeting(links: Links, benchmark: Benchmark) -> Hashable:
    """Equal for the benchmarks of rival series."""
    metric = benchmark.metric
    measured = metric and (metric.name, metric.statistic, unit_of(metric.unit).dimension)
    return links.benchmark(benchmark.newest.place._replace(series="")), measured


def value_at(point: Point) -> float | None:
    """None if a run failed."""
    is_sound = all(reading.status == "passed" for reading in point.runs)
    measured = [reading for reading in point.runs if reading.is_measured]
    return middle(measured) if is_sound and measured else None


def _unpaired(title: str, point: Point) -> Unpaired:
    return Unpaired(title, point.runs[-1].key, value_at(point), point.benchmark.unit)


def _rows(
    both: list[tuple[str, Point, Point]], threshold: float, are_revisions: bool
) -> tuple[list[DiffRow], list[str]]:
    """Rivals are other code on every row, so what their rows share is no machine's doing."""
    both = [
        (title, old._replace(runs=list(map(new.benchmark.in_its_unit, old.runs))), new)
        for title, old, new in both
    ]
    suites: dict[Hashable, dict[int, Trial]] = defaultdict(dict)
    for number, (_, old, new) in enumerate(both):
        if None not in (value_at(old), value_at(new)):
            suites[new.benchmark.suite if are_revisions else number][number] = _trial(old, new)
    outcomes: dict[int, Outcome] = {}
    doubts = []
    for trials in suites.values():
        found, shift = judge_suite(list(trials.values()), threshold)
        outcomes |= zip(trials, found, strict=True)
        if shift and shift.verdict == "inconclusive" and abs(shift.change) > threshold:
            doubts.append(
                f"The whole suite moved by {abs(shift.change):.0%}, which the machine alone may "
                "explain."
            )
    return [_row(*sides, outcomes.get(number)) for number, sides in enumerate(both)], doubts


def _trial(old: Point, new: Point) -> Trial:
    """The revisions before the old one show the noise, if they are in the same unit."""
    before, after = (measurements(r for r in side.runs if r.is_measured) for side in (old, new))
    earlier = old.benchmark.before(old.revision) if old.benchmark is new.benchmark else iter(())
    history = {
        str(at): measurements(runs)
        for at, runs in history_of(old.benchmark, earlier, set()).items()
    }
    return Trial(history | {str(old.revision): before}, after, new.benchmark.direction, before)


def _row(title: str, old: Point, new: Point, outcome: Outcome | None) -> DiffRow:
    failed = [any(reading.status != "passed" for reading in side.runs) for side in (old, new)]
    verdict = (
        "inconclusive" if failed[0] == failed[1] else "regression" if failed[1] else "improvement"
    )
    before, after, direction = value_at(old), value_at(new), new.benchmark.direction
    return DiffRow(
        title=title,
        comparison_key=new.runs[-1].key,
        before=before,
        after=after,
        change=None if before is None or after is None else worsening(before, after, direction),
        verdict=outcome.verdict if outcome else verdict,
        unit=new.benchmark.unit or old.benchmark.unit,
        direction=direction,
        before_runs=[reading.run for reading in old.runs],
        after_runs=[reading.run for reading in new.runs],
    )
