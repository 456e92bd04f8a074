"""Each project's benchmarks over its revisions, as its pages and the feed need them."""

from collections import defaultdict
from functools import cached_property
from itertools import takewhile
from threading import Lock
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from kistore.manifests.canonical import dig, hex_of, json_digest
from kistore.manifests.naming import abbreviated
from kistore.query.records import project_digest, project_title
from kistore.query.snapshot import Snapshot
from kistore.query.timeline.benchmarks import Benchmark
from kistore.query.timeline.readings import Reading
from kistore.query.timeline.revisions import is_commit
from kistore.query.timeline.selection import Selection, selected
from kistore.query.timeline.trend import trends_of
from kistore.results.timeline import BenchmarkTrend, Step
from kistore.text.changes import changes_in, is_worse, notable
from kistore.web.addresses import address

THRESHOLD = 0.05
# How many regressions, and how many improvements, a dashboard leads with.
LEADING = 5
_NO_PROJECT = "No project"


def _page(folder: str, *identity: object) -> str:
    return f"{folder}/{hex_of(json_digest(list(identity)))[:16]}/"


class Chart(NamedTuple):
    """A benchmark that was measured at more than one revision."""

    address: str
    project: str
    benchmark: Benchmark
    view: BenchmarkTrend
    commits_at: str | None

    def commit_url(self, revision: str) -> str | None:
        return self.commits_at + revision if self.commits_at and is_commit(revision) else None

    @property
    def failed_run(self) -> Reading | None:
        """The first, since it last passed on the main branch."""
        revisions = self.benchmark.revisions
        line = [runs for at, runs in self.benchmark.at.items() if revisions.is_on_main(at)]
        failed = (next((r for r in runs if r.status != "passed"), None) for runs in reversed(line))
        return [None, *takewhile(bool, failed)][-1] if self.view.failure else None

    def changes(self, steps: list[Step]) -> list["Change"]:
        return [Change(self, step) for step in steps]

    @property
    def every_change(self) -> list["Change"]:
        return self.changes(changes_in(self.view))


class Change(NamedTuple):
    chart: Chart
    step: Step

    @property
    def is_worse(self) -> bool:
        return is_worse(self.step, self.chart.view.direction)

    @property
    def is_recent(self) -> bool:
        return self.step in self.chart.view.recent


class Pair(NamedTuple):
    """Two revisions of the project that `chart` is of."""

    chart: Chart
    old: str
    new: str


class Dashboard:
    def __init__(self, snapshot: Snapshot, name: str, benchmarks: list[Benchmark]) -> None:
        self.name, self.address, self.benchmarks = name, address("Project", name), benchmarks
        views, self.caveats = trends_of(snapshot, benchmarks, None, THRESHOLD)
        self.charts = [
            Chart(_chart_address(b), name, b, view, _commits_at(snapshot, b.newest))
            for b, view in views.items()
            if view.points[1:] or view.failure
        ]
        self.uncharted = len(views) - len(self.charts)
        self._position = {
            str(revision): at
            for revisions in {benchmark.revisions for benchmark in benchmarks}
            for revision, at in revisions.position.items()
        }

    @cached_property
    def revisions(self) -> list[str]:
        """Those on the charts, newest first."""
        found = {point.revision for chart in self.charts for point in chart.view.points}
        return sorted(found, key=self._position.__getitem__, reverse=True)

    @cached_property
    def short_names(self) -> dict[str, str]:
        return {revision: abbreviated(revision) for revision in self._position}

    @cached_property
    def news(self) -> list[Change]:
        """What still holds, newest first and then largest first."""
        current = (chart for chart in self.charts if chart.view.is_current)
        return sorted(
            (
                change
                for chart in current
                for change in chart.changes(notable(chart.view, THRESHOLD))
            ),
            key=lambda c: (-self._position[c.step.revision], -abs(c.step.change or 0)),
        )

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.news if change.is_worse]

    @property
    def improvements(self) -> list[Change]:
        return [change for change in self.news if not change.is_worse]

    @cached_property
    def latest(self) -> Pair | None:
        """The newest revision, and the one before it."""
        ends = (Pair(c, *(p.revision for p in c.view.points[-2:])) for c in self.lines)
        return max(ends, key=lambda p: (self._position[p.new], self._position[p.old]), default=None)

    @property
    def lines(self) -> list[Chart]:
        return [chart for chart in self.charts if chart.view.points[1:]]

    @cached_property
    def prepared(self) -> dict[str, Pair]:
        """The diffs that have an address of their own, so that a static site has their verdicts."""
        leading = (*self.regressions[:LEADING], *self.improvements[:LEADING])
        pairs = [self.latest, *(Pair(c.chart, c.step.previous, c.step.revision) for c in leading)]
        return {_page("diff", self.name, pair.old, pair.new): pair for pair in pairs if pair}

    def diff_address(self, old: str, new: str) -> str:
        if (page := _page("diff", self.name, old, new)) in self.prepared:
            return page
        return f"diff/?{urlencode({'project': self.name, 'old': old, 'new': new})}"


def _chart_address(benchmark: Benchmark) -> str:
    """By where it began, which neither a later revision nor a link changes."""
    first = next(iter(benchmark.measured.values()))[0]
    metric = first.metric and [first.metric.name, first.metric.statistic, first.metric.unit]
    return _page("trends", first.owner, list(first.place), metric)


def _code_of(snapshot: Snapshot, reading: Reading) -> str:
    """Its implementation, or its serving stack."""
    stack = None if reading.group else dig(snapshot.spec(reading.implementation), "stackDigest")
    return stack or reading.implementation


def _commits_at(snapshot: Snapshot, reading: Reading) -> str | None:
    """Where the code's host shows a commit, but for its id. Credentials never get into it."""
    code = _code_of(snapshot, reading)
    spec, project = snapshot.spec(code), project_digest(snapshot, code)
    repository = (
        dig(spec, "projectRevision", "repository")
        or dig(spec, "project", "repository")
        or (project and dig(snapshot.spec(project), "repository"))
    )
    if not repository:
        return None
    url = urlsplit(repository)
    host, path = url.netloc.rpartition("@")[2], url.path.rstrip("/").removesuffix(".git")
    route = "-/commit" if "gitlab" in host else "commits" if "bitbucket" in host else "commit"
    return f"https://{host}{path}/{route}/"


class Dashboards:
    """`projects` are those with a chart, by address. It keeps nothing of the snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.benchmarks = selected(snapshot, Selection())
        owned = defaultdict(list)
        for benchmark in self.benchmarks:
            owned[benchmark.newest.owner].append(benchmark)
        self.named: dict[str, list[Benchmark]] = defaultdict(list)
        for owner, own in owned.items():
            newest = max((benchmark.newest for benchmark in own), key=lambda r: r.moment)
            name = project_title(snapshot, _code_of(snapshot, newest)) if owner else None
            self.named[name or owner or _NO_PROJECT] += own
        found = (
            Dashboard(snapshot, name, own)
            for name, own in sorted(self.named.items(), key=lambda item: item[0].casefold())
            if any(len(benchmark.at) > 1 for benchmark in own)
        )
        self.projects = {dashboard.address: dashboard for dashboard in found if dashboard.charts}
        self.charts = {c.address: (d, c) for d in self.projects.values() for c in d.charts}


class LatestDashboards:
    """Works them out anew only when the store, its trusted policy or the code's refs have moved."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._kept: tuple[object, Dashboards] | None = None

    def of(self, snapshot: Snapshot) -> Dashboards:
        graphs = snapshot.checkouts.graphs if snapshot.checkouts else []
        refs = [graph.repo.run("for-each-ref") for graph in graphs]
        state = snapshot.commit, snapshot.evidence.trust.pin, refs
        with self._lock:
            if self._kept is None or self._kept[0] != state:
                self._kept = None  # So that two are never held at once.
                self._kept = state, Dashboards(snapshot)
            return self._kept[1]
