"""Two revisions, or two implementations, benchmark by benchmark."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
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
from kistore.query.timeline.naming import revisions_named
from kistore.query.timeline.revisions import Revision, Revisions
from kistore.query.timeline.selection import Selection, caveats_of, selected
from kistore.ranking.measurement import speedup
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
    timeline, benchmarks = selected(snapshot, wanted)
    sides = _of_revisions(snapshot, benchmarks, old, new)
    sides = sides or _of_implementations(timeline, benchmarks, old, new)
    shown = [pair.either.benchmark for pair in sides.pairs]
    named = list(
        zip(titles(snapshot, shown, with_series=sides.are_revisions), sides.pairs, strict=True)
    )
    both = [(title, pair.old, pair.new) for title, pair in named if pair.old and pair.new]
    rows, doubts = _rows(both, threshold, sides.are_revisions)
    if not both:
        doubts.append(
            "No benchmark was measured on both sides, with one environment and protocol. "
            "`kistore link` joins what was renamed or moved."
        )
    return summed_up(
        Diff(
            sides.old,
            sides.new,
            threshold,
            rows,
            None,
            [_unpaired(title, pair.old) for title, pair in named if pair.old and not pair.new],
            [_unpaired(title, pair.new) for title, pair in named if pair.new and not pair.old],
            [*sides.caveats, *doubts, *caveats_of(shown)],
        )
    )


def summed_up(found: Diff) -> Diff:
    """With its rows worst first, and their geometric mean."""
    ratios = [
        ratio
        for row in found.rows
        if row.before is not None and row.after is not None
        if (ratio := speedup(row.after, row.before, row.direction))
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
                raise _unknown(new if first else old, [revisions])
        return None
    ((revisions, (first, second)),) = complete.items()
    if first == second:
        raise UsageError(f'"{old}" and "{new}" are one revision, {first}')
    pairs = [
        _Pair(*(Point(b, at, b.at[at]) if at in b.at else None for at in (first, second)))
        for b in benchmarks
        if b.revisions is revisions and (first in b.at or second in b.at)
    ]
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


def _unknown(word: str, projects: Sequence[Revisions]) -> NotFoundError:
    newest = [str(revision) for revisions in projects for revision in revisions.ordered[-_LISTED:]]
    listed = ", ".join(abbreviated(revision) for revision in newest[-_LISTED:]) or "none"
    return NotFoundError(
        f'"{word}" names no measured revision or implementation. The newest revisions are: '
        f"{listed}. Branches and HEAD need the code's checkout: run this there, or give --checkout"
    )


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
    timeline: Timeline, benchmarks: list[Benchmark], old: str, new: str
) -> _Sides:
    sides, caveats = [], []
    for word in (old, new):
        if not (digests := _implementations(timeline.snapshot, word)):
            raise _unknown(word, list({benchmark.revisions for benchmark in benchmarks}))
        points = list(_current(benchmarks, digests))
        side = {_meeting(timeline, point.benchmark): point for point, _ in points}
        if len(side) < len(points):
            raise AmbiguousError(
                f'"{word}" names several series in one group: name one by its title'
            )
        if chosen := sorted({str(point.revision) for point, has_others in points if has_others}):
            listed = ", ".join(map(abbreviated, chosen[:_LISTED]))
            caveats.append(f"{word} stands for its current revision: {listed}.")
        sides.append(side)
    if sides[0] and sides[0] == sides[1]:
        raise UsageError(f'"{old}" and "{new}" are the same runs')
    pairs = [_Pair(sides[0].get(key), sides[1].get(key)) for key in sides[0] | sides[1]]
    return _Sides(old, new, pairs, caveats, False)


def _current(benchmarks: list[Benchmark], digests: set[str]) -> Iterator[tuple[Point, bool]]:
    """Each benchmark's point among these, and whether it has other revisions among them."""
    for benchmark in benchmarks:
        own = {
            revision: found
            for revision, runs in benchmark.at.items()
            if (found := [r for r in runs if r.implementation in digests or r.run in digests])
        }
        if own and not (current := benchmark.revisions.current(own)).is_stated:
            yield (
                Point(benchmark, current, [r for at in own if not at.is_stated for r in own[at]]),
                False,
            )
        elif own:
            yield Point(benchmark, current, own[current]), len(own) > 1


def _meeting(timeline: Timeline, benchmark: Benchmark) -> Hashable:
    """Equal for the benchmarks of rival series."""
    metric = benchmark.metric
    measured = metric and (metric.name, metric.statistic, unit_of(metric.unit).dimension)
    return timeline.links.benchmark(benchmark.newest.place._replace(series="")), measured


def _value(point: Point) -> float | None:
    is_sound = all(reading.status == "passed" for reading in point.runs)
    measured = [reading for reading in point.runs if reading.is_measured]
    return middle(measured) if is_sound and measured else None


def _unpaired(title: str, point: Point) -> Unpaired:
    return Unpaired(title, point.runs[-1].key, _value(point), point.benchmark.unit)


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
        if None not in (_value(old), _value(new)):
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
    before, after, direction = _value(old), _value(new), new.benchmark.direction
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
