"""Writing the pages as static files, in batches, so that memory does not grow with the store."""

import gc
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from kistore.actions.access import Access
from kistore.batches import batched
from kistore.errors import InputError
from kistore.manifests.canonical import PREFIX
from kistore.progress import no_progress
from kistore.query.judge import Judge
from kistore.query.lookups import group_named
from kistore.storage import layout
from kistore.storage.objects import Objects
from kistore.storage.parallel import spread
from kistore.storage.revisions import Revision, revision
from kistore.views.writes import SiteResult
from kistore.web.directory import Directory
from kistore.web.pages.routes import GROUP_PAGE, content_for
from kistore.web.pages.sitemap import every_path
from kistore.web.pages.visit import Visit
from kistore.web.search_index import INDEX_PATH, index_pieces, run_entries
from kistore.web.site_folder import Rebuild, write_file
from kistore.web.spool import Spool

_PATHS_IN_BATCH = 1500


class _Site(NamedTuple):
    folder: Path
    base: str
    source: Revision
    is_head: bool


def build_site(access: Access, folder: Path, base: str, at: str | None) -> SiteResult:
    folder, repo = folder.resolve(), access.repo
    source, is_head = revision(access.objects, at), at is None
    if any(folder.is_relative_to(own) for own in (repo.directory / layout.ROOT, repo.git_dir)):
        raise InputError(f"{folder} is inside the store: choose another folder")
    paths = access.ask_at(
        source, lambda judge: Spool(every_path(Directory(judge))), is_head=is_head, searches=True
    )
    rebuild = Rebuild(folder, chain(paths, [INDEX_PATH]))
    rebuild.begin()
    runs = Spool(_write_pages(access, _Site(folder, base, source, is_head), paths))
    access.ask_at(
        source,
        lambda judge: write_file(folder, INDEX_PATH, index_pieces(judge.snapshot, runs)),
        is_head=is_head,
    )
    rebuild.finish()
    return SiteResult(str(folder), len(rebuild.wanted), len(rebuild.outdated), source.commit)


def _write_pages(access: Access, site: _Site, paths: Spool) -> Iterator[str]:
    """Yields the search index's entries, which cost little while a group is ranked for its page."""
    jobs = ((site, batch) for batch in batched(paths, _PATHS_IN_BATCH))
    done = 0
    for (_, batch), entries in spread(access.objects, _write_batch, jobs):
        done += len(batch)
        access.progress("Writing pages", done, len(paths))
        yield from entries


def _write_batch(objects: Objects, site: _Site, paths: list[str]) -> list[str]:
    def write(judge: Judge) -> list[str]:
        directory, entries = Directory(judge), list[str]()
        for path in paths:
            write_file(site.folder, path, [content_for(Visit(directory, site.base, path))])
            if found := GROUP_PAGE.fullmatch(path):
                group = group_named(judge.snapshot, PREFIX + found[1])
                entries += run_entries(directory.standings(group.id))
        return entries

    gc.collect()  # The last batch's caches refer to themselves, so nothing else frees them.
    # The parent process has given the warnings already.
    quiet = Access(objects, lambda _: None, no_progress)
    return quiet.ask_at(site.source, write, is_head=site.is_head, searches=True)
