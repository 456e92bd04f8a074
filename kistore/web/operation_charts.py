"""An operation's charts: each contender's best run at each workload, as the rankings have it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from kistore.cache.rows import RunRow
from kistore.manifests import kinds
from kistore.query.standings import Standings
from kistore.query.titles import suite_note, unique
from kistore.text.quantities import spread, told_apart
from kistore.text.words import counted, some_of
from kistore.web.addresses import address
from kistore.web.charts import MOST_DOTS, PLAIN, Dot, Plot, Row, Scale, Style
from kistore.web.contenders import OTHER_WINNER, Contender, Contenders
from kistore.web.sweeps import Sweep, sweeps_in, widest_axis, workload_labels

_FEW_ROWS, _MOST_ROWS, _MOST_LISTED, _MOST_SIZES = 24, 60, 3, 12
# In percent: what one label of an axis takes, and how near two dots may be before one hides.
_LABEL_WIDTH, _DOT_WIDTH = 19, 2.5
_NUDGE, _WIDEST_NUDGE = 7, 14
_SCALES = {
    (True, True): "log scales",
    (True, False): "a log scale across and a linear one up",
    (False, True): "a linear scale across and a log one up",
    (False, False): "linear scales",
}


class _Point(NamedTuple):
    contender: Contender
    run: RunRow
    value: str
    title: str
    is_winner: bool


class OperationCharts:
    """For ranked groups that differ only in their workload."""

    def __init__(self, groups: Sequence[Standings], contenders: Contenders) -> None:
        self._snapshot, self._contenders = groups[0].snapshot, contenders
        self._groups = {group.group.workload: group for group in groups}
        specs = {digest: self._snapshot.spec(digest) or {} for digest in self._groups}
        self._shapes = {digest: spec for digest, spec in specs.items() if "axes" in spec}
        self._sweeps = sweeps_in(self._shapes)
        by_axes = workload_labels(self._shapes)
        self._labels = unique(
            {
                digest: by_axes.get(digest)
                or suite_note(self._snapshot, standings.group)
                or self._snapshot.title(digest, kinds.WORKLOAD)
                for digest, standings in self._groups.items()
            }
        )
        self._unit = groups[0].unit

    def where(self, workloads: list[str]) -> str | None:
        """These workloads in a few words, if they are few or are one stretch of a sweep."""
        for sweep in self._sweeps if workloads[2:] else ():
            order = list(sweep.places)
            start = next((n for n, digest in enumerate(order) if digest in workloads), 0)
            if set(stretch := order[start : start + len(workloads)]) == set(workloads):
                return f"from {self._labels[stretch[0]]} to {self._labels[stretch[-1]]}"
        if len(workloads) > _MOST_LISTED:
            return None
        return "; ".join(self._labels[digest] for digest in workloads)

    def plots(self) -> Iterator[Plot]:
        """Lines where workloads form sweeps. The rest get a row each, or unjoined dots if many."""
        for sweep in self._sweeps:
            yield self._along(sweep, is_joined=True)
        drawn = {digest for sweep in self._sweeps for digest in sweep.places}
        scattered = {digest: spec for digest, spec in self._shapes.items() if digest not in drawn}
        if len(scattered) > _FEW_ROWS and (axis := widest_axis(scattered)):
            drawn.update(scattered)
            yield self._along(axis, is_joined=False)
        if rest := [digest for digest in self._groups if digest not in drawn]:
            yield self._in_rows(rest)

    def _along(self, sweep: Sweep, *, is_joined: bool) -> Plot:
        points, notes = self._points(list(sweep.places))
        x, y = Scale(list(sweep.places.values()), log=True), _scale(points, upward=True)
        dots, stops = list[Dot](), defaultdict(list)
        for workload, place in sweep.places.items():
            dots += _dots(points[workload], y, x(place), lambda along, across: (across, along))
            for point in points[workload]:
                stops[point.contender].append(f"{x(place)} {y(point.run.value)}")
        lines = [(who.style.colour, f"M{' L'.join(path)}") for who, path in stops.items()]
        scales = _SCALES[x.is_log, y.is_log]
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
        heights = {w: round(100 * (n + 1) / len(points), 2) for n, w in enumerate(points)}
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
            x.ticks_in(self._unit, 3),
            [],
            sorted(dots, key=_depth),
            legend=self._legend(points),
            rows=[Row(y, self._labels[w], self._verdict(points[w])) for w, y in heights.items()],
        )

    def _verdict(self, points: list[_Point]) -> str:
        titles = self._contenders.titles
        winners = [f"{titles[p.run.implementation]} ({p.value})" for p in points if p.is_winner]
        return ("tied: " if winners[1:] else "best: ") + some_of(winners[:2], len(winners))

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
            yield _Point(who, run, texts[run.value], title, rank == 1)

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
        for number, (who, run, _, title, is_winner) in enumerate(crowd):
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
    """At sizes that were measured, as many as fit a phone; at round ones if those are many."""
    if len(places) > _MOST_SIZES:
        return scale.ticks(lambda size: f"{size:,.0f}")
    kept = [places[-1]]
    for place in reversed(places[:-1]):
        width = _LABEL_WIDTH * (1 if kept[-1] < 100_000 else 2)
        if scale(kept[-1]) - scale(place) >= width:
            kept.append(place)
    return [(scale(place), f"{place:,}") for place in reversed(kept)]
