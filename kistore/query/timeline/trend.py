"""Each benchmark over its revisions, with its steps."""

import math

from kistore.query.snapshot import Snapshot
from kistore.query.timeline.benchmarks import Benchmark, hardware_of, titles
from kistore.query.timeline.courses import Course, Courses, unknown_branch
from kistore.query.timeline.revisions import Revision, Revisions
from kistore.query.timeline.selection import Selection, mixed_kernels, selected
from kistore.ranking.measurement import sign_of
from kistore.ranking.regression import worsening
from kistore.results.timeline import BenchmarkTrend, Trend


def trend(snapshot: Snapshot, wanted: Selection, branch: str | None, threshold: float) -> Trend:
    views, caveats = trends_of(snapshot, selected(snapshot, wanted), branch, threshold)
    return Trend(threshold, list(views.values()), caveats)


def trends_of(
    snapshot: Snapshot, benchmarks: list[Benchmark], branch: str | None, threshold: float
) -> tuple[dict[Benchmark, BenchmarkTrend], list[str]]:
    """Of those that were measured on the branch, worst news first; and the caveats."""
    courses = Courses(benchmarks, branch, threshold)
    if branch is not None and not any(courses.on_branch.values()):
        raise unknown_branch(branch)
    newest: dict[tuple[Revisions, str], int] = {}
    for benchmark, course in courses.found.items():
        site = benchmark.revisions, benchmark.newest.place.environment
        newest[site] = max(newest.get(site, 0), benchmark.revisions.position[course.line[-1]])
    found = {
        b: _view(snapshot, b, title, courses.found[b], courses.on_branch[b.revisions], newest)
        for b, title in zip(courses.found, titles(snapshot, list(courses.found)), strict=True)
    }
    caveats = [*courses.caveats(), *mixed_kernels(snapshot, courses.found)]
    return dict(sorted(found.items(), key=lambda item: _news(item[1]))), caveats


def _view(
    snapshot: Snapshot,
    benchmark: Benchmark,
    title: str,
    course: Course,
    on_branch: set[Revision],
    newest: dict[tuple[Revisions, str], int],
) -> BenchmarkTrend:
    line, points, steps, recent = course
    changes = [*steps, *recent]
    levels = [*(step.before for step in changes), *(step.after for step in changes[-1:])]
    best = min(levels, key=lambda level: sign_of(benchmark.direction) * level, default=0)
    last = [revision for revision in benchmark.at if revision in on_branch][-1]
    reading = benchmark.measured[line[-1]][-1]
    site = benchmark.revisions, benchmark.newest.place.environment
    return BenchmarkTrend(
        title=title,
        comparison_key=reading.key,
        project=snapshot.label(reading.implementation).get("project") or reading.owner,
        hardware=hardware_of(snapshot, reading),
        unit=benchmark.unit,
        direction=benchmark.direction,
        latest=points[-1].value,
        revision=points[-1].revision,
        is_current=not line[-1].is_stated or benchmark.revisions.position[line[-1]] == newest[site],
        failure=next((r.status for r in benchmark.at[last] if r.status != "passed"), None),
        loss=worsening(best, levels[-1], benchmark.direction) if levels else 0,
        steps=steps,
        recent=recent,
        points=points,
    )


def _news(view: BenchmarkTrend) -> tuple[object, ...]:
    """Failures, losses, gains and then the rest; and last what is no longer measured."""
    loss = math.inf if view.loss is None else view.loss
    gain = sum(step.change or 0 for step in (*view.steps, *view.recent))
    return view.failure is None, not view.is_current, -loss, gain, view.title
