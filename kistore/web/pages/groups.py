"""The pages of runs that are comparable: a group's ranking, and a cohort's frontier."""

from kistore.manifests.canonical import PREFIX
from kistore.manifests.kinds import noun
from kistore.query import lookups
from kistore.query.cohorts import cohort
from kistore.query.history import history_of
from kistore.query.rankings import group_view
from kistore.text.quantities import told_apart
from kistore.web import charts
from kistore.web.pages.visit import PAGE_SIZE, Visit


def group_page(visit: Visit, digits: str) -> bytes:
    row = lookups.group_named(visit.snapshot, PREFIX + digits)
    standings = visit.directory.standings(row.id)
    window, pager = visit.window(max(len(standings.eligible), len(standings.excluded)))
    group, history = group_view(standings, window.stop), history_of(visit.judge, row)
    return visit.render(
        "group.html",
        group=group,
        runs=group.runs[window],
        excluded=group.excluded[window],
        widest=max((abs(run.high or run.value) for run in group.runs[window]), default=0) or 1,
        records=history.records[-PAGE_SIZE:],
        plot=charts.history_plot(history),
        parts=[
            visit.directory.link(digest, noun(kind))
            for digest in (row.operation, row.workload, row.protocol, row.environment)
            if digest and (kind := visit.snapshot.kind(digest))
        ],
        pager=pager,
    )


def cohort_page(visit: Visit, digits: str) -> bytes:
    found = cohort(visit.judge, PREFIX + digits)
    window, pager = visit.window(max(len(found.runs), len(found.excluded)))
    barred = (run.values.get(first.name, 0) for first in found.metrics[:1] for run in found.runs)
    return visit.render(
        "cohort.html",
        cohort=found,
        runs=found.runs[window],
        excluded=found.excluded[window],
        widest=max(map(abs, barred), default=0) or 1,
        values={
            metric.name: told_apart((r.values.get(metric.name) for r in found.runs), metric.unit)
            for metric in found.metrics
        },
        plot=charts.frontier_plot(found),
        pager=pager,
    )
