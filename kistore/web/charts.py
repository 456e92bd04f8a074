"""Where things go in a chart, in percent of its area, so that its text keeps its size."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import cbor2

from kistore.manifests.instants import to_datetime
from kistore.results.history import History
from kistore.results.serving import Cohort
from kistore.text.quantities import quantity

_MOST_DOTS = 600
_BINS = 32
_COLOURS = 6  # c0 to c5 in styles/charts.css
_MARGIN, _WIDTH = 4, 92


class Dot(NamedTuple):
    x: float
    y: float
    colour: int | None
    title: str


class Plot(NamedTuple):
    """`lines` are SVG paths with their colours, and `bars` are (x, width, height)."""

    caption: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    dots: Sequence[Dot] = ()
    lines: Sequence[tuple[int, str]] = ()
    bars: Sequence[tuple[float, float, float]] = ()
    legend: Sequence[str] = ()


class Scale:
    """From values to percent, inside the margins. Logarithmic only if all are positive."""

    def __init__(self, values: Sequence[float], *, log: bool = False, upward: bool = False) -> None:
        self.is_log, self._upward = log and min(values) > 0, upward
        self._ends = min(values), max(values)
        self._low, self._high = map(self._flat, self._ends)

    def _flat(self, value: float) -> float:
        return math.log(value) if self.is_log else value / 4  # Quartered, so no span overflows.

    def __call__(self, value: float) -> float:
        span = self._high - self._low
        share = _MARGIN + _WIDTH * ((self._flat(value) - self._low) / span) if span else 50
        return round(100 - share if self._upward else share, 2)

    def ticks(self, label: Callable[[float], str], most: int = 4) -> list[tuple[float, str]]:
        low, high = self._ends
        found = [low, high]
        if self.is_log and high > 4 * low:
            powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
            steps = (1,) if len(powers) > 3 else (1, 2, 5)
            found = [v for p in powers for s in steps if low <= (v := s * 10.0**p) <= high]
        elif 1e-300 < (rough := high / most - low / most) < 1e300:
            power = 10.0 ** math.floor(math.log10(rough))
            step = next(s * power for s in (1, 2, 5, 10, 20) if s * power >= rough)
            rounded = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
            found = rounded if len(rounded) > 1 else found
        spaced = found[:: math.ceil(len(found) / most) or 1]
        return [(self(value), text) for text, value in {label(v): v for v in spaced}.items()]


def history_plot(history: History) -> Plot | None:
    runs = [(run, run.value) for run in history.runs if not run.excluded and run.value is not None]
    if len({run.observed_at for run, _ in runs}) < 2:
        return None
    when = {run.digest: to_datetime(run.observed_at).timestamp() for run, _ in runs}
    x, y = Scale(list(when.values())), Scale([v for _, v in runs], log=True, upward=True)
    steps = " ".join(f"H{x(when[r.digest])} V{y(r.value)}" for r in history.records)
    first = history.records[0]
    shown = [(run, value, None) for run, value in runs[:: len(runs) // _MOST_DOTS + 1]]
    ends = min(when.values()), max(when.values())
    style = "%Y-%m-%d" if ends[1] - ends[0] > 86_400 else "%Y-%m-%d %H:%M"
    return Plot(
        f"The record over time; {history.direction} is better. Grey dots are the other runs.",
        [(x(end), datetime.fromtimestamp(end, UTC).strftime(style)) for end in ends],
        y.ticks(lambda value: quantity(value, history.unit)),
        [
            Dot(
                x(when[run.digest]),
                y(value),
                colour,
                f"{run.title}: {quantity(value, history.unit)}",
            )
            for run, value, colour in (*shown, *((r, r.value, 0) for r in history.records))
        ],
        [(0, f"M{x(when[first.digest])} {y(first.value)} {steps} H100")],
    )


class Point(NamedTuple):
    series: str
    axes: dict[str, int]
    value: float


def scaling_plot(points: list[Point], titles: dict[str, str], unit: str, about: str) -> Plot | None:
    """Against the axis that varies most. A line joins only workloads that agree on the others."""
    names = sorted(set.intersection(*(set(point.axes) for point in points))) if points else []
    axis = max(names, key=lambda name: len({point.axes[name] for point in points}), default="")
    if not axis or len({point.axes[axis] for point in points}) < 2:
        return None
    x = Scale([point.axes[axis] for point in points], log=True)
    y = Scale([point.value for point in points], log=True, upward=True)
    colours = {series: number for number, series in enumerate(list(titles)[:_COLOURS])}
    paths: dict[tuple[int, str], list[str]] = {}
    dots = []
    for series, axes, value in sorted(points, key=lambda point: point.axes[axis]):
        title = f"{titles[series]}, {axis}={axes[axis]}: {quantity(value, unit)}"
        dots.append(dot := Dot(x(axes[axis]), y(value), colours.get(series), title))
        if dot.colour is not None:
            others = repr(sorted(item for item in axes.items() if item[0] != axis))
            paths.setdefault((dot.colour, others), []).append(f"{dot.x} {dot.y}")
    scales = "log scales" if x.is_log and y.is_log else "log scale" if y.is_log else "linear"
    return Plot(
        f"{about}, against {axis} ({scales}).",
        x.ticks(_count),
        y.ticks(lambda value: quantity(value, unit)),
        dots[:: len(dots) // _MOST_DOTS + 1],
        [(colour, f"M{' L'.join(stops)}") for (colour, _), stops in paths.items()],
        legend=[titles[series] for series in colours],
    )


def _count(value: float) -> str:
    return (
        f"{value:,g}" if abs(value) < 1e6 else f"{value:.3g}".replace("e+0", "e").replace("e+", "e")
    )


def samples_plot(data: bytes) -> Plot | None:
    """None unless the artifact holds raw samples in kistore's form."""
    try:
        # 0xA2 opens a CBOR map of two fields.
        document = cbor2.loads(data) if data[:1] == b"\xa2" else {}
        unit, values = document["unit"], [float(value) for value in document["values"]]
    except Exception:  # Any bytes may be attached, and CBOR's decoders fail in many ways.
        return None
    if not isinstance(unit, str) or len(values) < 2 or not all(map(math.isfinite, values)):
        return None
    x = Scale(values, log=max(values) > 10 * min(values))
    bins = min(_BINS, 2 * math.isqrt(len(values)) + 2)
    counts, width = [0] * bins, _WIDTH / bins
    for value in values:
        counts[min(bins - 1, int((x(value) - _MARGIN) / width))] += 1
    most = max(counts)
    return Plot(
        f"The {len(values):,} raw samples" + (" (log scale)." if x.is_log else "."),
        x.ticks(lambda value: quantity(value, unit[:40])),
        [(100, "0"), (_MARGIN, f"{most:,}")],
        bars=[
            (_MARGIN + n * width, width * 0.9, (100 - _MARGIN) * count / most)
            for n, count in enumerate(counts)
            if count
        ],
    )


def frontier_plot(cohort: Cohort) -> Plot | None:
    if len(cohort.metrics) < 2:
        return None
    across, up = cohort.metrics[:2]
    runs = [run for run in cohort.runs if {across.name, up.name} <= run.values.keys()]
    if not runs:
        return None
    x = Scale([run.values[across.name] for run in runs])
    y = Scale([run.values[up.name] for run in runs], upward=True)
    dots = [
        Dot(
            x(run.values[across.name]),
            y(run.values[up.name]),
            0 if run.on_frontier else None,
            run.title,
        )
        for run in runs
    ]
    edge = " L".join(f"{dot.x} {dot.y}" for dot in sorted(dot for dot in dots if dot.colour == 0))
    return Plot(
        f"{up.name} ({up.direction} is better) against {across.name} ({across.direction} is "
        "better). Coloured runs are on the Pareto frontier.",
        x.ticks(lambda value: quantity(value, across.unit), 3),
        y.ticks(lambda value: quantity(value, up.unit)),
        dots,
        [(0, f"M{edge}")] if edge and len(cohort.metrics) == 2 else [],
    )
