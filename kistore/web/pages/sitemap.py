"""Every address that a static site has."""

from collections.abc import Iterator

from kistore.manifests import kinds
from kistore.query import lookups
from kistore.query.refs import COHORT
from kistore.query.runs import every_group, runs_in
from kistore.web.addresses import address, group_address, sibling
from kistore.web.directory import Directory
from kistore.web.pages.downloads import STATIC_FILES

_FIXED = ("", "search/", "compare/", "operations/", "claims/", "serving/", "feed.xml")


def every_path(directory: Directory) -> Iterator[str]:
    """A group's pages are together, so that it is ranked once."""
    snapshot = directory.snapshot
    yield from (*_FIXED, *STATIC_FILES)
    for group in every_group(snapshot):
        yield from _with_siblings(group_address(snapshot, group), "kipack")
        for run in runs_in(snapshot, group.id):
            yield from _with_siblings(address(kinds.RUN, run.digest), "json", "svg")
    for kind, digest in lookups.ungrouped_objects(snapshot):
        suffixes = ("json", "kipack") if kind == kinds.CLAIM else ("json",)
        yield from _with_siblings(address(kind, digest), *suffixes)
    for prefix in range(16**3):
        for digest in snapshot.files.artifacts(f"{prefix:03x}"):
            yield from _with_siblings(address(kinds.ARTIFACT, digest), "json", "bin")
    for key in directory.cohorts:
        yield from _with_siblings(address(COHORT, key), "kipack")
    yield from directory.projects
    yield from (address("Source", slug) for slug in directory.sources)


def _with_siblings(page: str, *suffixes: str) -> list[str]:
    return [page, *(sibling(page, suffix) for suffix in suffixes)]
