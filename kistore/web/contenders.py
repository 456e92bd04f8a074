"""Who competes in an operation, and the name and the colour that each has in all its charts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from kistore.cache.rows import RunRow
from kistore.query.series import series_of
from kistore.query.snapshot import Snapshot
from kistore.query.standings import Standings
from kistore.query.titles import contender_titles, unique
from kistore.web.charts import PLAIN, Style

_COLOURS, _SHAPES = 10, 4  # Of styles/charts.css and templates/charts.html.
_MOST_REVISIONS = 3
OTHER_WINNER = Style("ink")


class Contender(NamedTuple):
    """An implementation, or a series with too many revisions to draw each."""

    name: str
    style: Style


class Contenders:
    """`titles` are by implementation."""

    def __init__(self, snapshot: Snapshot, groups: Sequence[Standings]) -> None:
        runs = [run for group in groups for run in (*group.bests.values(), *group.left_out)]
        self.titles = contender_titles(snapshot, runs)
        names = self._names(snapshot, {digest for group in groups for digest in group.bests})
        wins, presence = Counter[str](), Counter[str]()
        for group in groups:
            wins.update({names[run.implementation] for run in group.winners})
            presence.update({names[digest] for digest in group.bests})
        ordered = sorted(presence, key=lambda name: (-wins[name], -presence[name], name))
        self.all = [Contender(name, _style(n, wins[name] > 0)) for n, name in enumerate(ordered)]
        named = {contender.name: contender for contender in self.all}
        self._of = {digest: named[name] for digest, name in names.items()}

    def _names(self, snapshot: Snapshot, implementations: set[str]) -> dict[str, str]:
        # Kernels of different names may share a project and an entry point, and so a series.
        series = defaultdict(list)
        for digest in sorted(implementations):
            name = self.titles[digest].rpartition(" @ ")[0] or self.titles[digest]
            series[series_of(snapshot, digest), name].append(digest)
        long = {key: digests for key, digests in series.items() if len(digests) > _MOST_REVISIONS}
        names = unique({digests[0]: name for (_, name), digests in long.items()})
        return {digest: self.titles[digest] for digest in implementations} | {
            digest: f"{names[digests[0]]}, at its best revision"
            for digests in long.values()
            for digest in digests
        }

    def runs_in(self, group: Standings) -> dict[Contender, RunRow]:
        """Each one's best run, from the best down."""
        found: dict[Contender, RunRow] = {}
        for digest, run in group.bests.items():
            found.setdefault(self._of[digest], run)
        return found


def _style(number: int, is_winner: bool) -> Style:
    """Winners come first, and are never grey."""
    if number < (_COLOURS * _SHAPES if is_winner else _COLOURS):
        return Style(f"c{number % _COLOURS}", (number + number // _COLOURS) % _SHAPES)
    return OTHER_WINNER if is_winner else PLAIN
