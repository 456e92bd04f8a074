"""An operation's charts: each contender's best run at each workload, as the rankings have it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from kistore.cache.rows import RunRow
from kistore.manifests import kinds
from kistore.manifests.naming import axes_text
from kistore.query.standings import Standings
from kistore.query.titles import suite_note, unique
from kistore.ranking.measurement import metric_from_key
from kistore.text.quantities import spread, told_apart
from kistore.text.words import counted
from kistore.web.addresses import address
from kistore.web.charts import MOST_DOTS, PLAIN, Dot, Plot, Scale, Style
from kistore.web.contenders import OTHER_WINNER, Contender, Contenders
from kistore.web.sweeps import Sweep, sweeps_in, widest_axis

_FEW_ROWS, _MOST_ROWS = 24, 60
# In percent: what one label of an axis takes, and how near two dots may be before one hides.
_LABEL_WIDTH, _DOT_WIDTH = 19, 2.5
_NUDGE, _WIDEST_NUDGE = 7, 14


class _Point(NamedTuple):
    contender: Contender
    run: RunRow
    title: str
    is_winner: bool


class OperationCharts:
    """For ranked groups that differ only in their workload."""

    def __init__(self, groups: Sequence[Standings], contenders: Contenders) -> None:
        self._snapshot, self._contenders = groups[0].snapshot, contenders
        self._groups = {group.group.workload: group for group in groups}
        self._specs = {digest: self._snapshot.spec(digest) or {} for digest in self._groups}
        self._labels = unique(self._workload_labels())
        metric = metric_from_key(groups[0].group.metric)
        self._unit = metric and metric.unit

    def _workload_labels(self) -> dict[str, str]:
        """By the axes that differ, if any do."""
        axes = [spec.get("axes", {}) for spec in self._specs.values()]
        varying = {name for own in axes for name in own if own[name] != axes[0].get(name)}
        varying |= {name for own in axes for name in axes[0] if name not in own}
        return {
            digest: suite_note(self._snapshot, self._groups[digest].group)
            or axes_text({name: value for name, value in own.items() if name in varying})
            or axes_text(own)
            or self._snapshot.title(digest, kinds.WORKLOAD)
            for digest, own in zip(self._specs, axes, strict=True)
        }

    def plots(self) -> Iterator[Plot]:
        """Lines where workloads form sweeps. The rest get a row each, or unjoined dots if many."""
        shapes = {digest: spec for digest, spec in self._specs.items() if "axes" in spec}
        sweeps = sweeps_in(shapes)
        for sweep in sweeps:
            yield self._along(sweep, is_joined=True)
        drawn = {digest for sweep in sweeps for digest in sweep.places}
        scattered = {digest: spec for digest, spec in shapes.items() if digest not in drawn}
        if len(scattered) > _FEW_ROWS and (axis := widest_axis(scattered)):
            drawn.update(scattered)
            yield self._along(axis, is_joined=False)
        if rest := [digest for digest in self._groups if digest not in drawn]:
            yield self._in_rows(rest)

    def _along(self, sweep: Sweep, *, is_joined: bool) -> Plot:
        points, notes = self._points(list(sweep.places))
        x, y = Scale(list(sweep.places.values()), log=True), _scale(points, upward=True)
        dots, stops = [], defaultdict(list)
        for workload, place in sweep.places.items():
            dots += _dots(points[workload], y, x(place), lambda along, across: (across, along))
            for point in points[workload]:
                stops[point.contender].append(f"{x(place)} {y(point.run.value)}")
        lines = [(who.style.colour, f"M{' L'.join(path)}") for who, path in stops.items()]
        scales = "log scales" if x.is_log and y.is_log else "log scale" if y.is_log else ""
        scales = scales or ("log scale across" if x.is_log else "linear scales")
        if not is_joined:
            notes.insert(0, "The workloads differ in other ways too, so no line joins them.")
        return Plot(
            " ".join([f"Best runs against {sweep.against}, on {scales}.", *notes]),
            _ticks_at(x, sorted(set(sweep.places.values()))),
            y.ticks_in(self._unit, 5),
            sorted(dots, key=_depth),
            lines[::-1] if is_joined else [],
            legend=self._legend(points),
            heading=sweep.fixed,
        )

    def _in_rows(self, workloads: list[str]) -> Plot:
        points, notes = self._points(workloads[:_MOST_ROWS])
        x = _scale(points, upward=False)
        heights = {w: round(100 * (n + 0.68) / len(points), 2) for n, w in enumerate(points)}
        dots = [
            dot
            for workload, height in heights.items()
            for dot in _dots(points[workload], x, height, lambda along, across: (along, across))
        ]
        if hidden := len(workloads) - len(points):
            notes.append(f"Not drawn, but in the table: {counted(hidden, 'more workload')}.")
        scale = "log" if x.is_log else "linear"
        return Plot(
            " ".join([f"Best runs at each workload, on a {scale} scale.", *notes]),
            x.ticks_in(self._unit),
            [],
            sorted(dots, key=_depth),
            legend=self._legend(points),
            rows=[(height, self._labels[workload]) for workload, height in heights.items()],
        )

    def _points(self, workloads: list[str]) -> tuple[dict[str, list[_Point]], list[str]]:
        """By workload, with a note of any that there is no room for. Only grey ones are cut."""
        room, found, cut = max(1, MOST_DOTS // len(workloads)), {}, 0
        for workload in workloads:
            runs = self._contenders.runs_in(self._groups[workload])
            kept = {
                who: run
                for number, (who, run) in enumerate(runs.items())
                if number < room or who.style != PLAIN
            }
            found[workload] = list(self._described(workload, kept))
            cut += len(runs) - len(kept)
        note = f"Not drawn: {counted(cut, 'grey point')} behind each workload's first {room}."
        return found, [note] if cut else []

    def _described(self, workload: str, runs: dict[Contender, RunRow]) -> Iterator[_Point]:
        group = self._groups[workload]
        texts = told_apart((run.value for run in group.bests.values()), self._unit)
        for who, run in runs.items():
            value = f"{texts[run.value]} {spread(run.value, run.low, run.high, self._unit)}".strip()
            rank = group.ranks[run.digest]
            facts = [value, f"rank {rank} of {len(group.eligible)}"]
            facts += ["tied"] if group.is_tied(run) else []
            facts += ["disputed"] if self._snapshot.evidence.doubters(run) else []
            name = self._contenders.titles[run.implementation]
            title = f"{name} at {self._labels[workload]}: {', '.join(facts)}"
            yield _Point(who, run, title, rank == 1)

    def _legend(self, points: dict[str, list[_Point]]) -> list[tuple[Style, str]]:
        present = {point.contender for some in points.values() for point in some}
        names = defaultdict(list)
        for contender in self._contenders.all:
            if contender in present:
                names[contender.style].append(contender.name)
        crowds = {PLAIN: "others, never best", OTHER_WINNER: "others, each best somewhere"}
        return [
            (style, f"{len(some):,} {crowds[style]}" if some[1:] else some[0])
            for style, some in names.items()
        ]


def _interval(run: RunRow) -> list[float]:
    return [] if run.low is None or run.high is None else [run.low, run.high]


def _scale(points: dict[str, list[_Point]], *, upward: bool) -> Scale:
    runs = [point.run for some in points.values() for point in some]
    values = [value for run in runs for value in (run.value, *_interval(run))]
    return Scale(values, log=max(values) > 4 * min(values), upward=upward)


def _dots(
    points: list[_Point],
    scale: Scale,
    across: float,
    as_xy: Callable[[float, float], tuple[float, float]],
) -> Iterator[Dot]:
    """One workload's. Those that would hide each other stand side by side."""
    crowds: list[list[_Point]] = []
    for point in points:
        if crowds and abs(scale(point.run.value) - scale(crowds[-1][0].run.value)) < _DOT_WIDTH:
            crowds[-1].append(point)
        else:
            crowds.append([point])
    for crowd in crowds:
        step = min(_NUDGE, _WIDEST_NUDGE / max(1, len(crowd) - 1))
        for number, (who, run, title, is_winner) in enumerate(crowd):
            ends = ["{} {}".format(*as_xy(scale(end), across)) for end in _interval(run)]
            yield Dot(
                *as_xy(scale(run.value), across),
                who.style,
                title,
                address(kinds.RUN, run.digest),
                is_hollow=not is_winner,
                whisker=f"M{' L'.join(ends)}" if ends else "",
                nudge=as_xy(0, round(step * (number - (len(crowd) - 1) / 2), 1)),
            )


def _depth(dot: Dot) -> tuple[bool, bool]:
    """Winners are drawn last, over the others."""
    return not dot.is_hollow, dot.style != PLAIN


def _ticks_at(scale: Scale, places: list[int]) -> list[tuple[float, str]]:
    """At sizes that were measured, as many as fit a phone."""
    kept = [places[-1]]
    for place in reversed(places[:-1]):
        width = _LABEL_WIDTH * max(1, len(f"{kept[-1]:,}") / 5)
        if scale(kept[-1]) - scale(place) >= width:
            kept.append(place)
    return [(scale(place), f"{place:,}") for place in reversed(kept)]
