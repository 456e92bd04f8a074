"""A benchmark's points along a branch, and its steps. None of it needs a store."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from kistore.errors import NotFoundError
from kistore.query.timeline.benchmarks import Benchmark, middle
from kistore.query.timeline.revisions import Revision, Revisions
from kistore.query.timeline.selection import caveats_of
from kistore.ranking.measurement import sign_of
from kistore.ranking.regression import worsening
from kistore.ranking.steps import recent_change, steps_in
from kistore.results.timeline import Step, TrendPoint


class Course(NamedTuple):
    """`line` has the revision of each point, oldest first."""

    line: list[Revision]
    points: list[TrendPoint]
    steps: list[Step]
    recent: list[Step]


class Courses:
    """Of those benchmarks that were measured on `branch`, or with none on their main one."""

    def __init__(
        self, benchmarks: Sequence[Benchmark], branch: str | None, threshold: float
    ) -> None:
        self._benchmarks, self._branch = benchmarks, branch
        projects = {benchmark.revisions for benchmark in benchmarks}
        self.on_branch = {revisions: set(revisions.on_branch(branch)) for revisions in projects}
        lines = ((b, _line(b, self.on_branch[b.revisions])) for b in benchmarks)
        self.found = {b: _course(b, line, threshold) for b, line in lines if line}

    def caveats(self) -> list[str]:
        caveats = caveats_of(self._benchmarks)
        for revisions, shown in self.on_branch.items():
            caveats += revisions.caveats()
            if self._branch is None and shown != set(revisions.ordered):
                caveats.append(_left_out(revisions, shown))
        if any(point.value < 0 for course in self.found.values() for point in course.points):
            caveats.append("No steps are looked for among negative values.")
        return sorted(set(caveats))


def unknown_branch(branch: str) -> NotFoundError:
    return NotFoundError(f'no measured revision is on a branch called "{branch}"')


def _left_out(revisions: Revisions, shown: set[Revision]) -> str:
    others = [revision for revision in revisions.ordered if revision not in shown]
    example = min(revisions.branches_of(others[-1]), default="NAME")
    count = f"{len(others):,} revisions" if others[1:] else "1 revision"
    return f"Left out: {count} not on {revisions.main}. See them with --branch {example}."


def _line(benchmark: Benchmark, on_branch: set[Revision]) -> list[Revision]:
    """Oldest first. Edits on a commit that was measured too count only until the next commit."""
    own = [
        r for r in benchmark.measured if r in on_branch and not benchmark.revisions.is_discarded(r)
    ]
    among = [
        r
        for r in own
        if r.edits is None or r.name == own[-1].name or Revision(r.name) not in benchmark.measured
    ]
    return [*among[-1:], *benchmark.revisions.before(among[-1], among)][::-1] if among else []


def _course(benchmark: Benchmark, line: list[Revision], threshold: float) -> Course:
    runs = [benchmark.measured[revision] for revision in line]
    points = [
        TrendPoint(
            str(at), middle(own), own[-1].run, own[-1].observed, own[-1].place != last[-1].place
        )
        for at, own, last in zip(line, runs, [runs[0], *runs], strict=False)
    ]
    return Course(line, points, *_changes(benchmark, points, threshold))


def _changes(
    benchmark: Benchmark, points: list[TrendPoint], threshold: float
) -> tuple[list[Step], list[Step]]:
    values, sign = [point.value for point in points], sign_of(benchmark.direction)
    if min(values) < 0 or max(values) == 0:
        return [], []
    # A count that falls to zero has changed, by more than any ratio.
    floor = math.log(min(filter(None, values))) - 10
    logs = [sign * (math.log(value) if value else floor) for value in values]
    steps = steps_in(logs, threshold)
    starts = list(steps)
    while recent := recent_change(logs, starts, threshold):
        starts.append(recent)
    levels = [median(values[start:end]) for start, end in pairwise([0, *starts, len(values)])]
    found = [
        Step(
            points[at].revision,
            points[at - 1].revision,
            worsening(*sides, benchmark.direction),
            *sides,
            points[at].run,
            points[at].observed_at,
        )
        for at, sides in zip(starts, pairwise(levels), strict=True)
    ]
    return found[: len(steps)], found[len(steps) :]
