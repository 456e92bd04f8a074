"""The lists that pages are made of."""

from collections import defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple

from kistore.manifests import kinds
from kistore.manifests.canonical import dig
from kistore.query.judge import Judge
from kistore.query.records import project_title
from kistore.query.runs import GroupRow, RunRow, group_row
from kistore.query.search.finding import found_run
from kistore.query.series import series_of
from kistore.query.standings import Standings, contender_title, group_title
from kistore.ranking.measurement import metric_from_key
from kistore.views.search import FoundRun
from kistore.web.addresses import address, group_address
from kistore.web.charts import Plot, Point, scaling_plot

_MOST_PLOTS = 6


class Link(NamedTuple):
    address: str
    title: str
    detail: str = ""


class GroupLine(NamedTuple):
    """A group, with its best run or with the best of one implementation."""

    address: str
    title: str
    hardware: str
    run: FoundRun | None


class Directory:
    def __init__(self, judge: Judge) -> None:
        self.judge, self.snapshot = judge, judge.snapshot
        self.standings = lru_cache(64)(self._standings)

    def _standings(self, group: int) -> Standings:
        return Standings(self.judge, group_row(self.snapshot, group))

    def link(self, digest: str, detail: str = "") -> Link:
        kind = self.snapshot.kind(digest) or ""
        return Link(address(kind, digest), self.snapshot.title(digest, kind), detail)

    def operation_of(self, implementation: str) -> str:
        operation = dig(self.snapshot.spec(implementation), "operation", "specDigest")
        return self.snapshot.title(operation, kinds.OPERATION) if operation else ""

    def operations_of(self, runs: list[FoundRun]) -> list[Link]:
        named = (dig(self.snapshot.spec(run.workload), "operationSpecDigest") for run in runs)
        return [self.link(d) for d in dict.fromkeys(named) if d and self.snapshot.kind(d)][:8]

    def counts(self) -> dict[str, int]:
        tables = {"run": "runs", "group": "groups", "serving run": "serving_runs"}
        return {n: self.snapshot.column(f"SELECT count(*) FROM {t}")[0] for n, t in tables.items()}

    def recent(self, limit: int) -> list[FoundRun]:
        rows = self.snapshot.db.execute(
            "SELECT * FROM runs ORDER BY moment DESC, digest LIMIT ?", (limit,)
        )
        return [found_run(self.standings(run.grp), run) for run in map(RunRow._make, rows)]

    def listed(self, kind: str) -> list[Link]:
        snapshot = self.snapshot
        links = [self.link(d, dig(snapshot.spec(d), "family") or "") for d in snapshot.all_of(kind)]
        return sorted(links, key=lambda link: link.title.casefold())

    def cohorts(self) -> list[str]:
        return self.snapshot.column(
            "SELECT DISTINCT cohort FROM serving_runs WHERE cohort NOT NULL "
            "ORDER BY model, workload, cohort"
        )

    @cached_property
    def projects(self) -> dict[str, list[str]]:
        """Each project's name, with its implementations and serving stacks."""
        snapshot, found = self.snapshot, defaultdict(list)
        owned = snapshot.column("SELECT DISTINCT implementation FROM runs")
        for digest in sorted(
            {*owned, *snapshot.all_of(kinds.IMPLEMENTATION), *snapshot.all_of(kinds.STACK)}
        ):
            if project := project_title(snapshot, digest):
                found[project].append(digest)
        return dict(sorted(found.items()))

    @cached_property
    def sources(self) -> list[str]:
        return self.snapshot.column(
            """SELECT term FROM terms WHERE field = 'source'
               UNION SELECT source FROM runs WHERE source NOT NULL
               UNION SELECT json_extract(spec, '$.sourceNative.source') AS named
               FROM serving_runs JOIN objects USING (digest) WHERE named NOT NULL ORDER BY 1"""
        )

    def line(self, group: GroupRow, implementation: str | None = None) -> GroupLine:
        standings, snapshot = self.standings(group.id), self.snapshot
        own = [r for r in standings.eligible if implementation in (None, r.implementation)]
        failed = (r for r in standings.excluded if implementation in (None, r.implementation))
        run = standings.best_of(own) or next(failed, None)
        return GroupLine(
            group_address(snapshot, group),
            group_title(snapshot, group),
            snapshot.title(group.environment, kinds.ENVIRONMENT),
            found_run(standings, run) if run else None,
        )

    def scaling_plots(self, groups: list[GroupRow]) -> list[Plot]:
        """One for each protocol, environment and metric, so that only like shares a chart."""
        panels = defaultdict(list)
        for group in groups:
            panels[group.protocol, group.environment, group.metric].append(group)
        largest = sorted(panels.values(), key=len, reverse=True)[:_MOST_PLOTS]
        return [plot for panel in largest if (plot := self._scaling_plot(panel))]

    def _scaling_plot(self, groups: list[GroupRow]) -> Plot | None:
        snapshot, points, titles = self.snapshot, [], dict[str, str]()
        if (metric := metric_from_key(groups[0].metric)) is None:
            return None
        for group in groups:
            axes, seen = dig(snapshot.spec(group.workload), "axes"), set()
            for _, run in self.standings(group.id).ordered() if axes else ():
                if (series := series_of(snapshot, run.implementation)) not in seen:
                    seen.add(series)
                    titles.setdefault(series, contender_title(snapshot, run))
                    points.append(Point(series, axes, run.value))
        hardware = snapshot.title(groups[0].environment, kinds.ENVIRONMENT)
        about = f"Best {metric.metric} ({metric.direction} is better) on {hardware}"
        return scaling_plot(points, titles, metric.unit, about)
