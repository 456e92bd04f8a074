"""The objects of one revision and their labels, through the cache."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple, Protocol

import apsw
import orjson

from kistore.errors import StoreError
from kistore.manifests import kinds
from kistore.manifests.canonical import PREFIX, Json, digest_of
from kistore.manifests.labels import Entry, current_label
from kistore.manifests.naming import default_title
from kistore.manifests.receipts import label_in
from kistore.query.memo import Memo
from kistore.query.schema import AMONG, as_list
from kistore.storage import layout
from kistore.storage.objects import TREE, Objects
from kistore.storage.revisions import Revision

_SPECS_KEPT, _MANIFESTS_KEPT = 20_000, 32

EntryRow = tuple[str, str, str, str, str]


class Files(Protocol):
    """Where the bytes are: a git tree, or a pack."""

    def blobs(self, oids: Sequence[str]) -> Iterator[bytes]: ...

    def artifact(self, digest: str) -> bytes | None: ...

    def artifacts(self, prefix: str) -> list[str]:
        """The digests of the artifacts whose hex starts with `prefix`, of three digits or more."""

    def commit_adding(self, kind: str, digest: str) -> str | None:
        """None where the history is not at hand."""


class TreeFiles:
    def __init__(self, objects: Objects, at: Revision) -> None:
        self._objects, self._commit, self._records = objects, at.commit, at.records
        self._added_in: dict[str, str | None] = {}

    def commit_adding(self, kind: str, digest: str) -> str | None:
        if digest not in self._added_in:
            repo, path = self._objects.repo, f"{layout.ROOT}/{layout.path_of(kind, digest)}"
            commit = repo.ask("rev-list", "-1", self._commit, "--", path) or None
            self._added_in[digest] = None if commit in repo.shallow_commits() else commit
        return self._added_in[digest]

    def blobs(self, oids: Sequence[str]) -> Iterator[bytes]:
        return (content.data or b"" for content in self._objects.contents(oids))

    def artifact(self, digest: str) -> bytes | None:
        path = layout.path_of(kinds.ARTIFACT, digest)
        entry = self._objects.lookup(self._records, path)
        if entry is None or not entry.is_file:
            return None
        content = self._objects.content(entry.oid)
        if content.digest != digest or content.data is None:
            raise StoreError(
                f"{layout.ROOT}/{path} is damaged: `kistore verify` says how to mend it"
            )
        return content.data

    def artifacts(self, prefix: str) -> list[str]:
        path = f"{layout.ARTIFACTS}/{prefix[:2]}/{prefix[2]}"
        folder = self._objects.lookup(self._records, path)
        entries = self._objects.entries(folder.oid) if folder and folder.mode == TREE else {}
        return [
            PREFIX + name
            for name, entry in entries.items()
            if name.startswith(prefix) and entry.is_file and layout.place_of(f"{path}/{name}")
        ]


class Stored(NamedTuple):
    kind: str
    oid: str
    group: int | None
    spec: str | None


def stored_in(db: apsw.Connection, digests: Iterable[str]) -> dict[str, Stored]:
    query = f"SELECT digest, kind, oid, grp, spec FROM objects WHERE digest {AMONG} AND sound"
    return {row[0]: Stored._make(row[1:]) for row in db.execute(query, (as_list(digests),))}


def entry_rows(db: apsw.Connection, digests: Iterable[str]) -> list[EntryRow]:
    return list(
        db.execute(
            "SELECT e.digest, r.digest, r.added, r.sources, e.entry FROM entries e "
            f"CROSS JOIN receipts r ON r.id = e.receipt WHERE e.digest {AMONG}",
            (as_list(digests),),
        )
    )


def _entries_from(rows: list[EntryRow]) -> defaultdict[str, list[Entry]]:
    found = defaultdict(list)
    for digest, receipt, added, sources, text in rows:
        entry = orjson.loads(text)
        label = label_in(entry, orjson.loads(sources))
        found[digest].append(Entry(receipt, added, entry.get("replaces", ()), label))
    return found


def labels_from(rows: list[EntryRow]) -> dict[str, Json]:
    return {digest: current_label(found) for digest, found in _entries_from(rows).items()}


class Snapshot:
    def __init__(self, db: apsw.Connection, files: Files, commit: str | None) -> None:
        self.db, self.files, self.commit = db, files, commit
        self.stored = Memo[Stored | None](partial(stored_in, db), None)
        self.label = Memo[Json](lambda digests: labels_from(entry_rows(db, digests)), {})
        self._specs: dict[str, Json] = {}
        # What is shown or cited of a record is read from its bytes, and not from the cache.
        self.manifest = lru_cache(_MANIFESTS_KEPT)(self._read_manifest)

    def column(self, query: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.db.execute(query, values)]

    def among(
        self, table: Literal["objects", "entries", "relabelled"], digests: Iterable[str]
    ) -> set[str]:
        """Those of `digests` that are stored, or labelled: one query, however many they are."""
        query = f"SELECT digest FROM json_each(?) j CROSS JOIN {table} ON digest = j.value"
        return set(self.column(query, as_list(digests)))

    def kind(self, digest: str) -> str | None:
        stored = self.stored(digest)
        return stored.kind if stored else None

    def data(self, digest: str) -> bytes | None:
        """The stored bytes of a record, hashed to be sure that they are its own."""
        if (stored := self.stored(digest)) is None:
            return None
        data = next(self.files.blobs([stored.oid]))
        if digest_of(data) != digest:
            raise StoreError(f"git holds other bytes for {digest}: run `git fsck`")
        return data

    def _read_manifest(self, digest: str) -> Json | None:
        manifest: Json | None = orjson.loads(data) if (data := self.data(digest)) else None
        return manifest

    def spec(self, digest: str) -> Json | None:
        if digest in self._specs:
            return self._specs[digest]
        if (stored := self.stored(digest)) is None:
            return None
        text = stored.spec
        spec: Json = orjson.loads(text) if text else orjson.loads(self.data(digest) or b"")["spec"]
        if len(self._specs) > _SPECS_KEPT:
            self._specs.clear()
        if stored.kind != kinds.RECEIPT:  # Which takes megabytes.
            self._specs[digest] = spec
        return spec

    def all_of(self, kind: str) -> list[str]:
        """Every object of a kind other than runs and receipts."""
        query = "SELECT digest FROM objects WHERE kind = ? AND spec IS NOT NULL AND sound"
        return sorted(self.column(query, kind))

    def has_artifact(self, digest: str) -> bool:
        return bool(self.files.artifacts(digest.removeprefix(PREFIX)))

    def entries(self, digest: str) -> list[Entry]:
        return _entries_from(entry_rows(self.db, [digest]))[digest]

    def with_term(self, field: str, term: str) -> list[str]:
        query = "SELECT DISTINCT digest FROM terms WHERE field = ? AND term = ?"
        return self.column(query, field, term)

    def title(self, digest: str, kind: str) -> str:
        label = self.label(digest)
        title: str | None = label.get("title") or label.get("name")
        return title or default_title(self.kind(digest) or kind, digest, self.spec(digest))

    def cohort(self, serving_run: str) -> str | None:
        """None until its model and workload are in the store."""
        query = "SELECT cohort FROM serving_runs WHERE digest = ?"
        key: str | None = self.column(query, serving_run)[0]
        return key

    def skipped_files(self) -> str | None:
        """A warning about the files that answers leave out."""
        count, path, code = self.db.execute(
            "SELECT count(*), min(path), code FROM problems"
        ).fetchone()
        if not count:
            return None
        first = f"{layout.ROOT}/{os.fsdecode(path)} ({code})"
        others = f" and {count - 1:,} more" if count > 1 else ""
        return f"skipped {first}{others}; `kistore verify` explains"
