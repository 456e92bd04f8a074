"""Queries over files held in memory, such as a pack's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

import apsw

from kistore.manifests import kinds
from kistore.manifests.canonical import PREFIX, digest_of
from kistore.query import schema
from kistore.query.indexer import Indexer
from kistore.query.rows import Rows
from kistore.query.snapshot import Snapshot
from kistore.storage import layout
from kistore.storage.objects import FILE, Content, Entry


class _MemoryFiles:
    """A file's path stands in for its git id."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files

    def blobs(self, oids: Sequence[str]) -> Iterator[bytes]:
        return (self._files[path] for path in oids)

    def artifact(self, digest: str) -> bytes | None:
        return self._files.get(layout.path_of(kinds.ARTIFACT, digest))

    def artifacts(self, prefix: str) -> list[str]:
        start = layout.path_of(kinds.ARTIFACT, prefix)
        return [PREFIX + path[-64:] for path in self._files if path.startswith(start)]

    def commit_adding(self, kind: str, digest: str) -> str | None:
        return None


@contextmanager
def snapshot_of(files: Mapping[str, bytes], commit: str) -> Iterator[Snapshot]:
    with closing(apsw.Connection(":memory:")) as db:
        schema.reset(db)
        indexer = Indexer(db)
        rows = Rows(indexer.next_id)
        for path, data in files.items():
            rows.add(path, Entry(FILE, path), Content(digest_of(data), data))
        indexer.insert(rows)
        indexer.finish()
        yield Snapshot(db, _MemoryFiles(files), commit)
