"""A benchmark's values over its revisions, in percent of a chart's area."""

from statistics import median
from typing import NamedTuple

from kistore.manifests.naming import abbreviated
from kistore.results.timeline import BenchmarkTrend
from kistore.text.changes import changes_in, is_worse
from kistore.text.quantities import told_apart
from kistore.web.charts import Scale
from kistore.web.dashboards import THRESHOLD

# A small chart is about this many pixels wide, and shows the extremes of each.
_COLUMNS = 150
_WIDE_RANGE = 8


class Mark(NamedTuple):
    """`kind` is worse, better, or link."""

    x: float
    kind: str
    is_recent: bool = False


class TrendPlot(NamedTuple):
    """`dots` are of the points from number `first` on. `line` and `levels` are SVG paths."""

    first: int
    dots: list[tuple[float, float]]
    line: str
    levels: str
    marks: list[Mark]
    x_ticks: list[tuple[float, str, str]]
    y_ticks: list[tuple[float, str]]
    is_log: bool


def trend_plot(view: BenchmarkTrend, first: int = 0, *, is_small: bool = False) -> TrendPlot:
    points = view.points[first:]
    values = [point.value for point in points]
    number = {point.revision: at - first for at, point in enumerate(view.points)}
    changes = changes_in(view)
    starts = [0, *(max(0, number[step.revision]) for step in changes), len(points)]
    heights = [*(step.before for step in changes), *(step.after for step in changes[-1:])]
    spans = [span for span in zip(heights, starts, starts[1:], strict=False) if span[1] < span[2]]
    # Noise far below the threshold must not fill the chart as if it were a change.
    usual = median(values)
    reach = [*values, *(span[0] for span in spans), *(usual * (1 + n * THRESHOLD) for n in (-1, 1))]
    x = Scale([0, len(points) - 1])
    y = Scale(reach, log=max(reach) > _WIDE_RANGE * min(reach), upward=True)
    shown = _extremes(values) if is_small else range(len(points))
    dots = [(x(at), y(values[at])) for at in shown]
    marks = [Mark(x(at - 0.5), "link") for at, point in enumerate(points) if at and point.is_break]
    marks += [
        Mark(x(at), "worse" if is_worse(step, view.direction) else "better", step in view.recent)
        for step in changes
        if (at := number[step.revision]) >= 0
    ]
    ends = dict.fromkeys((0, len(points) // 2, len(points) - 1))
    ticks = y.ticks(repr, 6)
    texts = told_apart((float(text) for _, text in ticks), view.unit)
    return TrendPlot(
        first,
        dots,
        "M" + " ".join(f"{across:g} {up:g}" for across, up in dots),
        "".join(f"M{x(start)} {y(level)}H{x(end - 1)}" for level, start, end in spans),
        marks,
        [(x(at), abbreviated(points[at].revision), points[at].observed_at[:10]) for at in ends],
        [(height, texts[float(text)]) for height, text in ticks],
        y.is_log,
    )


def _extremes(values: list[float]) -> list[int]:
    """Of each column, so that no spike is lost; and both ends."""
    width, kept = -(-len(values) // _COLUMNS), {0, len(values) - 1}
    for start in range(0, len(values), width):
        column = range(start, min(start + width, len(values)))
        kept |= {min(column, key=values.__getitem__), max(column, key=values.__getitem__)}
    return sorted(kept)
