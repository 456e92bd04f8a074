"""Rankings with one row a series, so that many runs of one kernel cannot win on a lucky draw."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from itertools import islice
from statistics import geometric_mean, median

from kistore.cache.rows import GroupRow, RunRow
from kistore.manifests import kinds
from kistore.query.groups import group_targets, ranked_groups_of
from kistore.query.rankings import group_view, ranked_fields
from kistore.query.snapshot import Snapshot
from kistore.query.standings import Standings
from kistore.query.timeline.current import current_runs
from kistore.query.titles import contender_title
from kistore.ranking.ranks import ties
from kistore.ranking.statistics import median_interval
from kistore.results.rankings import Group, SeriesRanking, SeriesRun, SeriesSummary


class SeriesStandings(Standings):
    """Each series stands as the middle run of its current revision, at that revision's median."""

    def __init__(self, snapshot: Snapshot, group: GroupRow, fresh: Set[str] = frozenset()) -> None:
        """A series with runs among `fresh` stands as those."""
        super().__init__(snapshot, group)
        own = [run for run in self.eligible if run.digest in fresh]
        current, self.notes = current_runs(snapshot, self.eligible)
        if own:
            current, self.notes = current | current_runs(snapshot, own)[0], []
        self.series = {series: _standing_for(runs) for series, runs in current.items()}
        self.counts = {self.series[series].digest: len(runs) for series, runs in current.items()}
        self.eligible = list(self.series.values())
        self.ties = ties(self.eligible, self.direction)


def _standing_for(runs: list[RunRow]) -> RunRow:
    values = [run.value for run in runs]
    middle = median(values)
    between = median_interval(values) or (min(values), max(values))
    low, high = between if len(runs) > 1 else (None, None)
    nearest = min(runs, key=lambda run: (abs(run.value - middle), run.digest))
    return nearest._replace(value=middle, low=low, high=high)


def series_ranking(
    snapshot: Snapshot, ref: str | None, limit: int | None
) -> tuple[SeriesRanking, Iterator[Group]]:
    """The ranking without its groups, and those one at a time."""
    targets = group_targets(snapshot, ref)
    is_operation = any(target.kind == kinds.OPERATION for target in targets)
    total, groups = ranked_groups_of(snapshot, targets, None if is_operation else limit)
    standings: Iterable[SeriesStandings] = (SeriesStandings(snapshot, group) for group in groups)
    by_metric = defaultdict(list)
    if is_operation:
        standings = list(standings)
        for each in standings:
            if len(each.series) > 1:
                by_metric[each.group.metric].append(each)
    summary = [row for metric in sorted(by_metric) for row in _summary(by_metric[metric])]
    return SeriesRanking(total, [], summary), (_view(s, limit) for s in islice(standings, limit))


def ranking_with(snapshot: Snapshot, runs: Set[str], limit: int) -> list[Group]:
    """The first groups of these runs, with them standing for their series."""
    numbers = {row.group for row in snapshot.tables.stored(runs).values() if row.group}
    groups = snapshot.tables.groups_among(numbers)[:limit]
    return [_view(SeriesStandings(snapshot, group, runs), None) for group in groups]


def _view(standings: SeriesStandings, limit: int | None) -> Group:
    view = group_view(standings, limit, describe=_series_run)
    return replace(view, caveats=[*view.caveats, *standings.notes])


def _series_run(standings: SeriesStandings, rank: int, run: RunRow) -> SeriesRun:
    count = standings.counts[run.digest]
    return SeriesRun(**ranked_fields(standings, rank, run), count=count)


def _summary(groups: list[SeriesStandings]) -> list[SeriesSummary]:
    """Every ratio is to one reference: the baseline, else the series that is in most groups."""
    presence = Counter(series for group in groups for series in group.series)
    baselines = {
        s for g in groups for s, run in g.series.items() if run.implementation in g.baselines
    }
    reference = max(sorted(presence), key=lambda series: (series in baselines, presence[series]))
    rows = []
    for series in presence:
        own = [(group, group.series[series]) for group in groups if series in group.series]
        ratios = [r for group, run in own if (r := group.speedup(run, group.series.get(reference)))]
        latest = max((run for _, run in own), key=lambda run: (run.moment, run.digest))
        rows.append(
            SeriesSummary(
                implementation=latest.implementation,
                title=contender_title(groups[0].snapshot, latest),
                metric=groups[0].group.metric,
                groups=len(own),
                wins=sum(group.ranks[run.digest] == 1 for group, run in own),
                shared=len(ratios),
                geomean=geometric_mean(ratios) if ratios else None,
                is_reference=series == reference,
            )
        )
    return sorted(rows, key=lambda row: (-(row.geomean or 0), -row.wins, row.implementation))
