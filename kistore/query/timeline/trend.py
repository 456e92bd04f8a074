"""Each benchmark over its revisions, with its steps."""

import math
from itertools import pairwise
from statistics import median

from kistore.errors import NotFoundError
from kistore.query.snapshot import Snapshot
from kistore.query.timeline.benchmarks import Benchmark, hardware_of, middle, titles
from kistore.query.timeline.revisions import Revision, Revisions
from kistore.query.timeline.selection import Selection, caveats_of, selected
from kistore.ranking.measurement import sign_of
from kistore.ranking.regression import worsening
from kistore.ranking.steps import recent_change, steps_in
from kistore.results.timeline import BenchmarkTrend, Step, Trend, TrendPoint


def trend(snapshot: Snapshot, wanted: Selection, branch: str | None, threshold: float) -> Trend:
    views, caveats = trends_of(snapshot, selected(snapshot, wanted), branch, threshold)
    return Trend(threshold, list(views.values()), caveats)


def trends_of(
    snapshot: Snapshot, benchmarks: list[Benchmark], branch: str | None, threshold: float
) -> tuple[dict[Benchmark, BenchmarkTrend], list[str]]:
    """Of those that were measured on the branch, worst news first; and the caveats."""
    projects = {benchmark.revisions for benchmark in benchmarks}
    on_branch = {revisions: set(revisions.on_branch(branch)) for revisions in projects}
    if branch is not None and not any(on_branch.values()):
        raise NotFoundError(f'no measured revision is on a branch called "{branch}"')
    lines = {b: line for b in benchmarks if (line := _line(b, on_branch[b.revisions]))}
    newest: dict[tuple[Revisions, str], int] = {}
    for benchmark, line in lines.items():
        site = benchmark.revisions, benchmark.newest.place.environment
        newest[site] = max(newest.get(site, 0), benchmark.revisions.position[line[-1]])
    found = {
        b: _view(snapshot, b, title, lines[b], on_branch[b.revisions], newest, threshold)
        for b, title in zip(lines, titles(snapshot, list(lines)), strict=True)
    }
    caveats = [*caveats_of(benchmarks), *(c for r in projects for c in r.caveats())]
    if branch is None:
        caveats += [_left_out(r, on_branch[r]) for r in projects if on_branch[r] != set(r.ordered)]
    if any(point.value < 0 for view in found.values() for point in view.points):
        caveats.append("No steps are looked for among negative values.")
    return dict(sorted(found.items(), key=lambda item: _news(item[1]))), sorted(set(caveats))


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


def _view(
    snapshot: Snapshot,
    benchmark: Benchmark,
    title: str,
    line: list[Revision],
    on_branch: set[Revision],
    newest: dict[tuple[Revisions, str], int],
    threshold: float,
) -> BenchmarkTrend:
    runs = [benchmark.measured[revision] for revision in line]
    points = [
        TrendPoint(
            str(at), middle(own), own[-1].run, own[-1].observed, own[-1].place != last[-1].place
        )
        for at, own, last in zip(line, runs, [runs[0], *runs], strict=False)
    ]
    steps, recent = _changes(benchmark, points, threshold)
    changes = [*steps, *recent]
    levels = [*(step.before for step in changes), *(step.after for step in changes[-1:])]
    best = min(levels, key=lambda level: sign_of(benchmark.direction) * level, default=0)
    last = [revision for revision in benchmark.at if revision in on_branch][-1]
    reading = runs[-1][-1]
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
        )
        for at, sides in zip(starts, pairwise(levels), strict=True)
    ]
    return found[: len(steps)], found[len(steps) :]


def _news(view: BenchmarkTrend) -> tuple[object, ...]:
    """Failures, losses, gains and then the rest; and last what is no longer measured."""
    loss = math.inf if view.loss is None else view.loss
    gain = sum(step.change or 0 for step in (*view.steps, *view.recent))
    return view.failure is None, not view.is_current, -loss, gain, view.title
