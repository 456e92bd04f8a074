"""kistore trend"""

from collections.abc import Iterator
from typing import Annotated

import typer

from kistore.cli.common import AsJson, At, Checkout, Metrics, Threshold, opened, report, text_option
from kistore.cli.diff import Project, Query
from kistore.cli.output import Piece, Screen, Styled
from kistore.manifests.naming import abbreviated
from kistore.query.search.language import joined
from kistore.results.timeline import BenchmarkTrend, Step, Trend
from kistore.text.changes import change_text, changes_in, is_worse, notable
from kistore.text.plots import chart, sparkline
from kistore.text.quantities import quantity, told_apart
from kistore.text.words import counted

_RECENT = "? marks a change that is too recent to be called a step."


def trend(
    context: typer.Context,
    query: Query = None,
    project: Project = None,
    branch: Annotated[
        str | None, text_option("--branch", "NAME", "Follow this one, not the main branch.")
    ] = None,
    metric: Metrics = None,
    threshold: Threshold = "5%",
    checkout: Checkout = None,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """Show each benchmark over its revisions, and the commits at which it changed.

    One benchmark alone is drawn as a chart.

    Example: kistore trend softmax
    """
    with opened(context) as store:
        found = store.trend(
            joined(query or ()),
            project=project,
            branch=branch,
            metrics=metric or (),
            threshold=threshold,
            checkout=checkout,
            at=at,
        )
    report(found, as_json, _render)


def _render(screen: Screen, found: Trend) -> None:
    views = found.benchmarks
    if len(views) == 1:
        _render_chart(screen, views[0])
    elif views:
        width = max(10, screen.width // 4 - 10)
        rows = [row for view in views for row in _rows(view, found.threshold, width)]
        screen.table(
            ("benchmark", "history", "now", "change", "commits"), rows, "<<>><", flexible=0
        )
    if any(view.recent for view in views):
        screen.paragraph(_RECENT, "dim")
    for caveat in found.caveats:
        screen.paragraph(caveat, "yellow")
    if len(views) != 1:
        screen.paragraph(_summary(found), "bold")


def _summary(found: Trend) -> str:
    views = found.benchmarks
    if not views:
        return "No benchmark to show."
    worse = sum(view.loss is None or view.loss > found.threshold for view in views)
    steady = sum(not (view.steps or view.recent) for view in views)
    return (
        f"{counted(len(views), 'benchmark')}: {worse:,} worse than at their best, {steady:,} with "
        "no change. Name one for its chart and all of its steps."
    )


def _described(view: BenchmarkTrend, step: Step) -> list[Piece]:
    change = change_text(step.change) + ("?" if step in view.recent else "")
    commits = f"{abbreviated(step.previous)}..{abbreviated(step.revision)}"
    return [Styled(change, "red" if is_worse(step, view.direction) else "green"), commits]


def _state(view: BenchmarkTrend) -> str:
    if view.failure:
        return f"now fails: {view.failure}"
    return "" if view.is_current else f"last measured at {abbreviated(view.revision)}"


def _rows(view: BenchmarkTrend, threshold: float, width: int) -> Iterator[list[Piece]]:
    shown = notable(view, threshold)
    title = f"{view.title} ({_state(view)})" if _state(view) else view.title
    line = sparkline([point.value for point in view.points], width)
    head: list[Piece] = [title, Styled(line, "cyan"), quantity(view.latest, view.unit)]
    for number, step in enumerate(shown):
        lead = Styled("(earlier, and not made good)", "dim")
        yield [*([lead, "", ""] if number else head), *_described(view, step)]
    if not shown:
        yield [*head, "", ""]


def _render_chart(screen: Screen, view: BenchmarkTrend) -> None:
    points, changes = view.points, changes_in(view)
    screen.paragraph(view.title, "bold")
    screen.paragraph(f"{view.hardware} · {view.direction} is better", "dim")
    starts = {step.revision for step in changes}
    marks = {n: "┊" for n, point in enumerate(points) if point.revision in starts}
    marks |= {n: "║" for n, point in enumerate(points) if point.is_break}
    for line in chart([point.value for point in points], marks, view.unit, screen.width):
        screen.line(line)
    first, last = (
        f"{abbreviated(p.revision)} ({p.observed_at[:10]})" for p in (points[0], points[-1])
    )
    screen.paragraph(f"{counted(len(points), 'revision')}, from {first} to {last}", "dim")
    for point in (point for point in points if point.is_break):
        screen.paragraph(f"║ a link joins the history at {abbreviated(point.revision)}", "dim")
    if changes:
        rows = [
            [*_described(view, step), *(texts[value] for value in (step.before, step.after))]
            for step in changes
            for texts in [told_apart([step.before, step.after], view.unit)]
        ]
        screen.table(("step", "commits", "before", "after"), rows, "><>>", flexible=1)
    state = f" ({_state(view)})" if _state(view) else ""
    steps = "" if changes else "; no step"
    screen.paragraph(f"Latest: {quantity(view.latest, view.unit)}{state}{steps}.", "bold")
