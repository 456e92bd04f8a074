"""Pages that list records: the home page, the indexes, projects, sources and the feed."""

from collections.abc import Sequence

from kistore.errors import NotFoundError
from kistore.manifests import kinds
from kistore.manifests.canonical import dig
from kistore.manifests.instants import to_datetime
from kistore.query import lookups
from kistore.query.cohorts import cohort
from kistore.query.records import known_source
from kistore.query.refs import COHORT
from kistore.query.search.finding import found_run, search
from kistore.query.search.language import parse
from kistore.query.snapshot import Snapshot
from kistore.storage.layout import KIND_IN
from kistore.views.search import FoundRun
from kistore.web.addresses import address
from kistore.web.directory import Link
from kistore.web.pages.visit import Pager, Visit

_RUNS_ON_HOME, _RUNS_OF_SOURCE, _RUNS_IN_FEED = 10, 20, 50


def home(visit: Visit) -> bytes:
    directory = visit.directory
    return visit.render(
        "home.html",
        counts=lookups.totals(visit.snapshot),
        recent=_latest(visit, _RUNS_ON_HOME),
        projects=[Link(page, found.name) for page, found in directory.projects.items()],
        sources=[
            Link(address("Source", slug), known_source(visit.snapshot, slug)["name"])
            for slug in directory.sources
        ],
    )


def feed(visit: Visit) -> bytes:
    runs = _latest(visit, _RUNS_IN_FEED)
    times = [to_datetime(run.observed_at).isoformat() for run in runs]
    # A live address is whatever the visitor typed, and every store may be at localhost:8000.
    is_settled = visit.base and not visit.is_live
    identity = visit.base if is_settled else f"urn:kistore:{lookups.store_identity(visit.snapshot)}"
    return visit.render("feed.xml", base=visit.base, identity=identity, runs=runs, times=times)


def _latest(visit: Visit, limit: int) -> list[FoundRun]:
    runs = lookups.latest_runs(visit.snapshot, limit)
    return [found_run(visit.directory.standings(run.grp), run) for run in runs]


def records(visit: Visit, folder: str) -> bytes:
    links = [
        visit.directory.link(digest, dig(visit.snapshot.spec(digest), "family") or "")
        for digest in visit.snapshot.all_of(KIND_IN[folder])
    ]
    links.sort(key=lambda link: link.title.casefold())
    return _index(visit, folder.title(), *visit.paged(links))


def cohorts(visit: Visit) -> bytes:
    keys, pager = visit.paged(visit.directory.cohorts)
    found = (cohort(visit.judge, key) for key in keys)
    links = [Link(address(COHORT, each.cohort_key), each.title, each.hardware) for each in found]
    return _index(visit, "Serving", links, pager)


def _index(visit: Visit, title: str, links: Sequence[Link], pager: Pager | None) -> bytes:
    about = "" if links else "There are none in this store yet."
    return visit.render("list.html", title=title, about=about, links=links, pager=pager)


def project(visit: Visit) -> bytes:
    snapshot = visit.snapshot
    if (found := visit.directory.projects.get(visit.path)) is None:
        raise NotFoundError("this store has no such project")
    stored, pager = visit.paged([digest for digest in found.owned if snapshot.kind(digest)])
    links = [visit.directory.link(digest, _operation_title(snapshot, digest)) for digest in stored]
    about = "A project, with its implementations."
    return visit.render("list.html", title=found.name, about=about, links=links, pager=pager)


def _operation_title(snapshot: Snapshot, implementation: str) -> str:
    operation = dig(snapshot.spec(implementation), "operation", "specDigest")
    return snapshot.title(operation, kinds.OPERATION) if operation else ""


def source(visit: Visit, slug: str) -> bytes:
    if slug not in visit.directory.sources:
        raise NotFoundError("this store has no such source")
    result = search(visit.judge, parse(f"source:{slug}"), _RUNS_OF_SOURCE, 0)
    return visit.render("source.html", source=known_source(visit.snapshot, slug), result=result)


def error_page(visit: Visit, message: str) -> bytes:
    return visit.render("list.html", title="Not here", about=message, links=[])
