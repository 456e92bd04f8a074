"""What a part's page shows of its runs: a line for each group, and an operation's scaling."""

from collections import defaultdict
from typing import NamedTuple

from kistore.cache.rows import GroupRow
from kistore.manifests import kinds
from kistore.manifests.canonical import Json, dig
from kistore.query.groups import groups_of
from kistore.query.refs import Target
from kistore.query.search.finding import found_run
from kistore.query.series import series_of
from kistore.query.titles import contender_title
from kistore.ranking.measurement import metric_from_key
from kistore.results.records import RecordView
from kistore.results.search import FoundRun
from kistore.web.addresses import group_address
from kistore.web.charts import Plot, Point, scaling_plot
from kistore.web.pages.request import PAGE_SIZE, PageRequest
from kistore.web.site_data import SiteData

_MOST_PLOTS = 6


class GroupLine(NamedTuple):
    """A group's address, with its best run or with the best of one implementation."""

    address: str
    run: FoundRun


def results_of(request: PageRequest, part: RecordView) -> Json:
    site = request.site
    # A protocol or an environment may be shared by every group there is.
    is_shared = part.kind in (kinds.PROTOCOL, kinds.ENVIRONMENT)
    limit = request.page_number * PAGE_SIZE if is_shared else None
    total, groups = groups_of(request.snapshot, [Target(part.kind, part.digest)], limit)
    window, pager = request.window(total)
    own = part.digest if part.kind == kinds.IMPLEMENTATION else None
    return {
        "total": total,
        "lines": [_line(site, group, own) for group in groups[window]],
        "plots": _scaling_plots(site, groups) if part.kind == kinds.OPERATION else [],
        "pager": pager,
    }


def _line(site: SiteData, group: GroupRow, implementation: str | None) -> GroupLine:
    standings = site.standings(group.id)
    eligible = [run for run in standings.eligible if implementation in (None, run.implementation)]
    excluded = (run for run in standings.excluded if implementation in (None, run.implementation))
    best = standings.best_of(eligible) or next(excluded)
    return GroupLine(group_address(site.snapshot, group), found_run(standings, best))


def _scaling_plots(site: SiteData, groups: list[GroupRow]) -> list[Plot]:
    """One for each protocol, environment and metric, so that only like shares a chart."""
    panels = defaultdict(list)
    for group in groups:
        panels[group.protocol, group.environment, group.metric].append(group)
    largest = sorted(panels.values(), key=len, reverse=True)[:_MOST_PLOTS]
    return [plot for panel in largest if (plot := _scaling_plot(site, panel))]


def _scaling_plot(site: SiteData, groups: list[GroupRow]) -> Plot | None:
    snapshot, points, titles = site.snapshot, [], dict[str, str]()
    if (metric := metric_from_key(groups[0].metric)) is None:
        return None
    for group in groups:
        axes, seen = dig(snapshot.spec(group.workload), "axes"), set()
        for _, run in site.standings(group.id).ordered() if axes else ():
            if (series := series_of(snapshot, run.implementation)) not in seen:
                seen.add(series)
                titles.setdefault(series, contender_title(snapshot, run))
                points.append(Point(series, axes, run.value))
    hardware = snapshot.title(groups[0].environment, kinds.ENVIRONMENT)
    about = f"Best {metric.metric} ({metric.direction} is better) on {hardware}"
    return scaling_plot(points, titles, metric.unit, about)
