"""Every address that a static site has."""

from collections.abc import Iterator

from kistore.cache.tables import COHORT
from kistore.manifests import kinds
from kistore.web.addresses import address, group_address, sibling
from kistore.web.pages import coverage, serving
from kistore.web.pages.downloads import STATIC_FILES
from kistore.web.pages.llms import LLMS_PATH
from kistore.web.pages.trends import trend_paths
from kistore.web.site_data import SiteData

_FIXED = ("search/", "compare/", "operations/", "claims/")


def overview_paths(site: SiteData) -> list[str]:
    """The pages that take the dashboards, which are costly to work out, and what pages load."""
    projects = site.projects if site.is_whole else ()
    paths = ("", "feed.xml", LLMS_PATH, *STATIC_FILES, *trend_paths(site.dashboards), *projects)
    return list(dict.fromkeys(paths))


def other_paths(site: SiteData) -> Iterator[str]:
    """A group's pages are together, so that it is ranked once."""
    snapshot = site.snapshot
    yield from (*_FIXED, *serving.paths(site), *coverage.paths(site))
    for group in snapshot.tables.every_group():
        yield from _with_siblings(group_address(snapshot, group), "kipack")
        for run in snapshot.tables.runs_in(group.id):
            yield from _with_siblings(address(kinds.RUN, run.digest), "json", "svg")
    for kind, digest in snapshot.tables.ungrouped_objects():
        suffixes = ("json", "kipack") if kind == kinds.CLAIM else ("json",)
        yield from _with_siblings(address(kind, digest), *suffixes)
    for prefix in range(16**3):
        for digest in snapshot.files.artifacts(f"{prefix:03x}"):
            yield from _with_siblings(address(kinds.ARTIFACT, digest), "json", "bin")
    for key in site.cohorts:
        yield from _with_siblings(address(COHORT, key), "kipack")
    yield from (address("Source", slug) for slug in site.sources)


def _with_siblings(page: str, *suffixes: str) -> list[str]:
    return [page, *(sibling(page, suffix) for suffix in suffixes)]
