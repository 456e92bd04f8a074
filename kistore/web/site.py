"""Writing the pages as static files, in batches, so that memory does not grow with the store."""

import gc
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from kistore.actions.open_store import OpenStore
from kistore.batches import batched
from kistore.errors import InputError
from kistore.git.chunks import on_all_cores
from kistore.git.objects import Objects
from kistore.git.store_commit import StoreCommit, store_at
from kistore.manifests import layout
from kistore.manifests.canonical import PREFIX
from kistore.progress import no_progress
from kistore.query.snapshot import Snapshot
from kistore.results.writes import SiteResult
from kistore.web.pages.request import PageRequest
from kistore.web.pages.routes import GROUP_PAGE, content_for
from kistore.web.pages.sitemap import every_path
from kistore.web.search_index import INDEX_PATH, index_pieces, run_entries
from kistore.web.site_data import SiteData
from kistore.web.site_folder import Rebuild, write_file
from kistore.web.spool import Spool

_PATHS_IN_BATCH = 1500
_RECORD_JSON = re.compile(r"/([0-9a-f]{64})\.json$")


class _Site(NamedTuple):
    folder: Path
    base: str
    source: StoreCommit
    is_head: bool


def build_site(store: OpenStore, folder: Path, base: str, at: str | None) -> SiteResult:
    folder, repo = folder.resolve(), store.repo
    source, is_head = store_at(store.objects, at), at is None
    if any(folder.is_relative_to(own) for own in (repo.directory / layout.ROOT, repo.git_dir)):
        raise InputError(f"{folder} is inside the store: choose another folder")
    paths = store.ask_at(
        source,
        lambda snapshot: Spool(every_path(SiteData(snapshot))),
        is_head=is_head,
        searches=True,
    )
    rebuild = Rebuild(folder, chain(paths, [INDEX_PATH]))
    rebuild.begin()
    runs = Spool(_write_pages(store, _Site(folder, base, source, is_head), paths))
    store.ask_at(
        source,
        lambda snapshot: write_file(folder, INDEX_PATH, index_pieces(snapshot, runs)),
        is_head=is_head,
    )
    rebuild.finish()
    return SiteResult(str(folder), len(rebuild.wanted), len(rebuild.outdated), source.commit)


def _write_pages(store: OpenStore, site: _Site, paths: Spool) -> Iterator[str]:
    """Yields the search index's entries, which cost little while a group is ranked for its page."""
    jobs = ((site, batch) for batch in batched(paths, _PATHS_IN_BATCH))
    done = 0
    for (_, batch), entries in on_all_cores(store.objects, _write_batch, jobs):
        done += len(batch)
        store.progress("Writing pages", done, len(paths))
        yield from entries


def _write_batch(objects: Objects, site: _Site, paths: list[str]) -> list[str]:
    def write(snapshot: Snapshot) -> list[str]:
        directory, entries = SiteData(snapshot), list[str]()
        directory.look_up([PREFIX + found[1] for found in map(_RECORD_JSON.search, paths) if found])
        for path in paths:
            write_file(site.folder, path, [content_for(PageRequest(directory, site.base, path))])
            if found := GROUP_PAGE.fullmatch(path):
                group = snapshot.tables.group_named(PREFIX + found[1])
                entries += run_entries(directory.standings(group.id))
        return entries

    gc.collect()  # The last batch's caches refer to themselves, so nothing else frees them.
    # The parent process has given the warnings already.
    quiet = OpenStore(objects, lambda _: None, no_progress)
    return quiet.ask_at(site.source, write, is_head=site.is_head, searches=True)
