"""Bringing the cache from one records/ tree to another."""

import os
import sqlite3
from collections.abc import Iterable, Iterator

import orjson

from kistore.manifests import kinds
from kistore.progress import Progress
from kistore.query import schema
from kistore.query.rows import GroupKey, Rows, rows_of
from kistore.query.schema import AMONG, as_list
from kistore.ranking.keys import cohort_key, comparison_key
from kistore.storage import layout
from kistore.storage.objects import Change, Objects
from kistore.storage.parallel import CHUNK, chunks, spread


def update(db: sqlite3.Connection, objects: Objects, tree: str, progress: Progress) -> None:
    """Runs inside the caller's transaction."""
    old = schema.indexed_tree(db)
    if old is None or objects.find(old) is None or _needs_rebuild(db, objects, old, tree):
        schema.reset(db)
        old = objects.repo.empty_tree
    objects.prefetch(old, tree, artifacts=False)
    indexer, done = Indexer(db), 0
    changes = (change for change in objects.changes(old, tree) if not _is_artifact(change))
    first = indexer.next_id
    jobs = ((chunk, first + n * CHUNK) for n, chunk in enumerate(chunks(objects, changes)))
    for (chunk, _), rows in spread(objects, rows_of, jobs):
        progress("Indexing", done, None)
        for change in chunk:
            if change.old:
                indexer.remove(change.path)
        indexer.insert(rows)
        done += len(chunk)
    indexer.finish()
    schema.set_meta(db, "tree", tree)
    schema.set_meta(db, "is_listed", False)


def _is_artifact(change: Change) -> bool:
    """Artifacts are found by their path and checked when read, so they cost the cache nothing."""
    if not change.path.startswith(f"{layout.ARTIFACTS}/"):
        return False
    is_regular = all(entry.is_file for entry in (change.old, change.new) if entry)
    return is_regular and layout.place_of(change.path) is not None


def _needs_rebuild(db: sqlite3.Connection, objects: Objects, old: str, new: str) -> bool:
    """Taking away the target of a wrong reference brings back objects whose rows are gone."""
    has_unsound = db.execute("SELECT 1 FROM problems WHERE code = 'WRONG_KIND'").fetchone()
    return bool(has_unsound) and any(change.old for change in objects.changes(old, new))


class Indexer:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._first_id = self.next_id = schema.get_meta(db, "next_id") or 1
        self._last_group, self._last_wanted = (
            db.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()[0]
            for table in ("groups", "wanted")
        )
        self._shrunk_groups: set[int] = set()
        self._gone_receipts: list[int] = []
        self._has_search_index = schema.get_meta(db, "unlisted_id") is not None

    def insert(self, rows: Rows) -> None:
        many = self._db.executemany
        groups = {key: self._group(key) for key in sorted({key for key, _ in rows.runs})}
        many(
            "INSERT INTO objects (id, digest, kind, oid, grp, spec) VALUES (?, ?, ?, ?, ?, ?)",
            [(*row[:4], row[4] and groups[row[4]], row[5]) for row in rows.objects],
        )
        many(
            "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(groups[key], *row) for key, row in rows.runs],
        )
        many(
            "INSERT OR IGNORE INTO wanted (target, kinds) VALUES (?, ?)",
            sorted((target, " ".join(expected)) for target, expected in rows.wanted),
        )
        many("INSERT OR REPLACE INTO problems VALUES (?, ?)", rows.problems)
        many("INSERT INTO serving_runs VALUES (?, ?, ?, NULL)", rows.serving_runs)
        many("INSERT INTO signed VALUES (?, ?, ?, ?, ?, ?)", rows.signed)
        many("INSERT INTO receipts VALUES (?, ?, ?, ?)", rows.receipts)
        many("INSERT INTO entries VALUES (?, ?, ?)", rows.entries)
        many("INSERT OR IGNORE INTO terms VALUES (?, ?, ?, ?)", rows.terms)
        self._touch(entry[0] for entry in rows.entries)
        self.next_id = rows.next_id

    def _touch(self, digests: Iterable[str]) -> None:
        if self._has_search_index:
            self._db.executemany("INSERT OR IGNORE INTO touched VALUES (?)", zip(digests))

    def _group(self, key: GroupKey) -> int:
        found = self._db.execute(
            "SELECT id FROM groups "
            "WHERE workload = ? AND protocol = ? AND environment = ? AND metric = ?",
            key,
        ).fetchone()
        if found:
            return int(found[0])
        insert = "INSERT INTO groups (workload, protocol, environment, metric) VALUES (?, ?, ?, ?)"
        return self._db.execute(insert, key).lastrowid or 0

    def remove(self, path: str) -> None:
        self._db.execute("DELETE FROM problems WHERE path = ?", (os.fsencode(path),))
        if place := layout.place_of(path):
            query = "SELECT id, grp FROM objects WHERE digest = ? AND kind = ?"
            if found := self._db.execute(query, (place.digest, place.kind)).fetchone():
                self._retire(found[0], found[1], place.digest, place.kind)
                self._db.execute("DELETE FROM objects WHERE id = ?", (found[0],))

    def _retire(self, number: int, group: int | None, digest: str, kind: str | None) -> None:
        """Take an object out of every answer."""
        run = self._db.execute
        self._touch([digest])
        if group is not None:
            run("INSERT OR IGNORE INTO stale VALUES (?, ?)", (group, number))
            run("DELETE FROM runs WHERE grp = ? AND id = ?", (group, number))
            self._shrunk_groups.add(group)
        elif kind == kinds.RECEIPT:
            self._gone_receipts.append(number)
        elif kind in (kinds.WORKLOAD, kinds.SUITE):
            unknown = "key = NULL, operation = NULL, position = NULL"
            run(f"UPDATE groups SET {unknown} WHERE workload = ?", (digest,))
        elif kind in (kinds.MODEL, kinds.SERVING_WORKLOAD):
            run("UPDATE serving_runs SET cohort = NULL WHERE ? IN (model, workload)", (digest,))
        elif kind in kinds.SIGNED:
            run("DELETE FROM signed WHERE digest = ?", (digest,))
        elif kind == kinds.SERVING_RUN:
            run("DELETE FROM serving_runs WHERE digest = ?", (digest,))

    def finish(self) -> None:
        self._retire_wrong_references()
        if gone := self._gone_receipts:
            listed = (as_list(gone),)
            subjects = f"SELECT digest FROM entries WHERE receipt {AMONG}"
            self._touch(digest for (digest,) in self._db.execute(subjects, listed))
            for table, column in (("entries", "receipt"), ("terms", "receipt"), ("receipts", "id")):
                self._db.execute(f"DELETE FROM {table} WHERE {column} {AMONG}", listed)
        self._db.executemany(
            "DELETE FROM groups WHERE id = ? "
            "AND NOT EXISTS (SELECT 1 FROM runs WHERE grp = groups.id)",
            [(group,) for group in self._shrunk_groups],
        )
        self._key_groups()
        self._key_cohorts()
        schema.add_indexes(self._db)
        schema.set_meta(self._db, "next_id", self.next_id)

    def _retire_wrong_references(self) -> None:
        mismatch = "instr(' ' || w.kinds || ' ', ' ' || o.kind || ' ') = 0"
        conflicts = self._db.execute(
            f"""SELECT w.id, o.digest, o.kind FROM wanted w CROSS JOIN objects o
                ON o.digest = w.target WHERE w.id > ? AND {mismatch}
                UNION SELECT w.id, o.digest, o.kind FROM objects o CROSS JOIN wanted w
                ON o.digest = w.target WHERE o.id >= ? AND w.id <= ? AND {mismatch}""",
            (self._last_wanted, self._first_id, self._last_wanted),
        ).fetchall()
        for wanted, target, found in conflicts:
            # Forgotten, so that the next object with the same mistake is noticed too.
            self._db.execute("DELETE FROM wanted WHERE id = ?", (wanted,))
            for number, group, digest, kind in list(self._misreferring(target, found)):
                self._retire(number, group, digest, kind)
                self._db.execute("UPDATE objects SET sound = 0 WHERE id = ?", (number,))
                path = layout.path_of(kind, digest).encode()
                self._db.execute("INSERT OR IGNORE INTO problems VALUES (?, 'WRONG_KIND')", (path,))

    def _misreferring(self, target: str, found: str) -> Iterator[tuple[int, int | None, str, str]]:
        """A scan, which only a store with such a fault ever pays for."""
        for pointer in kinds.KINDS[kinds.RUN].pointers:
            if found not in pointer.kinds:
                yield from self._db.execute(
                    "SELECT runs.id, grp, digest, ? FROM runs JOIN groups ON groups.id = grp "
                    f"WHERE {pointer.role} = ?",
                    (kinds.RUN, target),
                )
        mentions = "SELECT id, digest, kind, spec FROM objects WHERE instr(spec, ?)"
        for number, digest, kind, spec in self._db.execute(mentions, (target,)):
            pointed = kinds.references(kind, orjson.loads(spec))
            if any(to == target and found not in pointer.kinds for pointer, to in pointed):
                yield number, None, digest, kind

    def _key_groups(self) -> None:
        columns = "g.id, g.workload, g.protocol, g.environment, g.metric, o.spec"
        self._db.execute(
            f"""CREATE TEMP TABLE unkeyed AS
                SELECT {columns} FROM groups g CROSS JOIN objects o ON o.digest = g.workload
                WHERE g.id > ?1 AND o.sound
                UNION ALL
                SELECT {columns} FROM objects o CROSS JOIN groups g ON o.digest = g.workload
                WHERE o.id >= ?2 AND o.spec IS NOT NULL AND o.sound AND g.id <= ?1""",
            (self._last_group, self._first_id),
        )

        def keyed() -> Iterator[tuple[str, str, str, int]]:
            for group, workload, *rest, text in self._db.execute("SELECT * FROM unkeyed"):
                spec = orjson.loads(text)
                axes = spec.get("axes", {})
                position = " ".join(f"{axes[axis]:016}" for axis in sorted(axes))
                key = comparison_key(workload, spec, *rest)
                yield key, spec["operationSpecDigest"], position, group

        update = "UPDATE groups SET key = ?, operation = ?, position = ? WHERE id = ?"
        self._db.executemany(update, keyed())
        self._db.execute("DROP TABLE unkeyed")

    def _key_cohorts(self) -> None:
        waiting = self._db.execute(
            """SELECT s.digest, r.spec, m.spec, w.spec FROM serving_runs s
               JOIN objects r ON r.digest = s.digest JOIN objects m ON m.digest = s.model
               JOIN objects w ON w.digest = s.workload WHERE s.cohort IS NULL"""
        ).fetchall()
        self._db.executemany(
            "UPDATE serving_runs SET cohort = ? WHERE digest = ?",
            [(cohort_key(*map(orjson.loads, specs)), digest) for digest, *specs in waiting],
        )
