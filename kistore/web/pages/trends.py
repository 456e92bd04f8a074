"""What changed, and when: the projects' dashboards, a benchmark's chart, and a diff."""

from collections.abc import Iterator

import orjson

from kistore.errors import KistoreError, NotFoundError
from kistore.manifests.canonical import hex_of
from kistore.query.timeline.benchmarks import Benchmark, Point, titles
from kistore.query.timeline.diff import diff_among, value_at
from kistore.results.timeline import Diff
from kistore.text.quantities import quantity
from kistore.web.addresses import sibling
from kistore.web.dashboards import LEADING, THRESHOLD, Dashboard, Dashboards, Pair
from kistore.web.pages.request import PageRequest
from kistore.web.trend_plots import trend_plot

# A history of twice this length also gets a chart of its end.
_CLOSE_UP = 50


def trend_paths(dashboards: Dashboards) -> Iterator[str]:
    yield from ("trends/", "diff/")
    for dashboard in dashboards.projects.values():
        yield from (dashboard.address, sibling(dashboard.address, "json"), *dashboard.prepared)
    yield from dashboards.charts


def trends_page(request: PageRequest) -> bytes:
    return request.render("trends.html", dashboards=request.site.dashboards.projects.values())


def dashboard_page(request: PageRequest, dashboard: Dashboard) -> bytes:
    return request.render(
        "dashboard.html",
        dashboard=dashboard,
        leading=LEADING,
        latest=dashboard.latest and _diff_of(request, dashboard, dashboard.latest),
        plots=[trend_plot(chart.view, is_small=True) for chart in dashboard.charts],
    )


def benchmark_page(request: PageRequest) -> bytes:
    if request.path not in request.site.dashboards.charts:
        raise NotFoundError("this store has no such benchmark")
    dashboard, chart = request.site.dashboards.charts[request.path]
    view, count = chart.view, len(chart.view.points)
    firsts = [0, count - _CLOSE_UP] if count >= 2 * _CLOSE_UP else [0]
    return request.render(
        "benchmark.html",
        dashboard=dashboard,
        chart=chart,
        view=view,
        plots=[trend_plot(view, first) for first in firsts],
        rows=[
            (
                dashboard.short_names[point.revision],
                chart.commit_url(point.revision),
                point.observed_at[:10],
                hex_of(point.run),
                quantity(point.value, view.unit),
            )
            for point in reversed(view.points)
        ],
    )


def _diff_of(request: PageRequest, dashboard: Dashboard, pair: Pair) -> Diff:
    own = [b for b in dashboard.benchmarks if b.revisions is pair.chart.benchmark.revisions]
    return diff_among(request.snapshot, own, pair.old, pair.new, THRESHOLD)


def prepared_diff(request: PageRequest) -> bytes:
    for dashboard in request.site.dashboards.projects.values():
        if pair := dashboard.prepared.get(request.path):
            found = _diff_of(request, dashboard, pair)
            return _diff_page(request, dashboard.name, pair.old, pair.new, found)
    raise NotFoundError("this diff is no longer among the latest: ask for it on the page diff/")


def diff_page(request: PageRequest) -> bytes:
    """A static site gets the empty form, and diff.js fills it."""
    name, old, new = (request.asked(field).strip() for field in ("project", "old", "new"))
    if not (old and new):
        return _diff_page(request, name, old, new, None)
    try:
        found = diff_among(request.snapshot, _benchmarks_of(request, name), old, new, THRESHOLD)
    except KistoreError as error:
        return _diff_page(request, name, old, new, None, str(error))
    return _diff_page(request, name, old, new, found)


def _benchmarks_of(request: PageRequest, name: str) -> list[Benchmark]:
    dashboards = request.site.dashboards
    if name and name not in dashboards.named:
        raise NotFoundError(f'no benchmark here is of the project "{name}"')
    return dashboards.named[name] if name else dashboards.benchmarks


def _diff_page(
    request: PageRequest, name: str, old: str, new: str, found: Diff | None, mistake: str = ""
) -> bytes:
    dashboards = list(request.site.dashboards.projects.values())
    chosen = [one for one in dashboards if one.name == name or not (name or dashboards[1:])]
    return request.render(
        "diff.html",
        dashboards=dashboards,
        dashboard=chosen[0] if chosen else None,
        asked=(old, new),
        found=found,
        mistake=mistake,
        charts={chart.view.title: chart for one in chosen for chart in one.charts},
    )


def project_values(request: PageRequest) -> bytes:
    """For diff.js: each benchmark's value at each revision, and its text. None if a run failed."""
    dashboard = request.site.dashboards.projects.get(f"{request.path.removesuffix('.json')}/")
    if dashboard is None:
        raise NotFoundError("this store has no such project")
    benchmarks, pages = dashboard.benchmarks, {c.benchmark: c.address for c in dashboard.charts}
    revisions = list(dict.fromkeys(revision for b in benchmarks for revision in b.at))

    def values(benchmark: Benchmark) -> Iterator[tuple[float | None, str] | None]:
        for at in revisions:
            if (runs := benchmark.at.get(at)) is None:
                yield None
            elif (value := value_at(Point(benchmark, at, runs))) is None:
                yield None, "failed"
            else:
                yield value, quantity(value, benchmark.unit)

    listed = [
        {"title": title, "page": pages.get(b), "direction": b.direction, "at": list(values(b))}
        for b, title in zip(benchmarks, titles(request.snapshot, benchmarks), strict=True)
    ]
    names = [[name, dashboard.short_names[name]] for name in map(str, revisions)]
    return orjson.dumps({"revisions": names, "benchmarks": listed})
