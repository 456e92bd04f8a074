"""Bringing the search index up to date with the rest of the cache."""

from collections import defaultdict
from typing import Any, NamedTuple

import apsw
from pyroaring import BitMap

from kistore.manifests import kinds
from kistore.progress import Progress
from kistore.query import schema
from kistore.query.schema import AMONG, as_list
from kistore.query.search import facets
from kistore.query.search.facets import Facet
from kistore.query.search.language import WORD
from kistore.query.search.postings import TOKEN
from kistore.query.snapshot import EntryRow, Stored, entry_rows, labels_from, stored_in
from kistore.storage.parallel import in_parallel

_CHUNK = 5000

Posting = tuple[str, str | int, bytes]


class _Listed(NamedTuple):
    """What the cache knows of some runs, for any core to work out their facets from."""

    runs: list[tuple[Any, ...]]
    groups: dict[int, tuple[str | None, str, str, str]]
    stored: dict[str, Stored]
    entries: list[EntryRow]


def update(db: apsw.Connection, progress: Progress) -> None:
    """Runs inside the caller's transaction."""
    db.create_scalar_function("united", _united, 2)
    _find_stale(db)
    gone = db.execute("SELECT position FROM stale CROSS JOIN listed USING (grp, run)").fetchall()
    _post(db, [(*facets.GONE, BitMap(position for (position,) in gone).serialize())])
    db.executemany("DELETE FROM listed WHERE position = ?", gone)
    # Runs that share parts get neighbouring positions, which is what makes the bitmaps small.
    db.execute(
        """INSERT INTO listed (grp, run) SELECT s.grp, s.run FROM stale s
           CROSS JOIN groups g ON g.id = s.grp CROSS JOIN runs r ON r.grp = s.grp AND r.id = s.run
           ORDER BY g.operation, s.grp"""
    )
    count, last = db.changes(), db.last_insert_rowid()
    jobs = ((_read(db, after),) for after in range(last - count, last, _CHUNK))
    for done, (_, (texts, postings)) in enumerate(in_parallel(_rows, jobs)):
        progress("Indexing for search", done * _CHUNK, count)
        db.executemany("INSERT INTO texts VALUES (?, ?)", texts)
        _post(db, postings)
    db.execute("DELETE FROM stale")
    db.execute("DELETE FROM touched")
    schema.set_meta(db, "unlisted_id", schema.get_meta(db, "next_id"))
    schema.set_meta(db, "is_listed", True)


def _find_stale(db: apsw.Connection) -> None:
    """The runs that are new, and those whose label or any part has changed."""
    mark = "INSERT OR IGNORE INTO stale SELECT grp, id FROM"
    if (first := schema.get_meta(db, "unlisted_id")) is None:
        db.execute(f"{mark} runs")
        return
    db.execute("INSERT OR IGNORE INTO touched SELECT digest FROM objects WHERE id >= ?", (first,))
    db.execute(f"{mark} objects WHERE digest IN touched AND +grp NOT NULL")
    db.execute(f"{mark} runs WHERE implementation IN touched")
    columns = ["workload", "operation"]
    # The other two have no index, so they are searched only if one of them has changed.
    seldom = "SELECT 1 FROM wanted WHERE target IN touched AND kinds IN (?, ?)"
    if db.execute(seldom, (kinds.PROTOCOL, kinds.ENVIRONMENT)).fetchone():
        columns += ["protocol", "environment"]
    for column in columns:
        db.execute(f"{mark} runs WHERE grp IN (SELECT id FROM groups WHERE {column} IN touched)")


def _read(db: apsw.Connection, after: int) -> _Listed:
    runs = db.execute(
        """SELECT position, l.grp, digest, implementation, status, source, raw, moment
           FROM listed l CROSS JOIN runs r ON r.grp = l.grp AND r.id = l.run
           WHERE position > ? ORDER BY position LIMIT ?""",
        (after, _CHUNK),
    ).fetchall()
    query = f"SELECT id, operation, workload, protocol, environment FROM groups WHERE id {AMONG}"
    groups = {row[0]: row[1:] for row in db.execute(query, (as_list({run[1] for run in runs}),))}
    parts = {run[3] for run in runs} | {part for row in groups.values() for part in row if part}
    labelled = [*parts, *(run[2] for run in runs)]
    return _Listed(runs, groups, stored_in(db, parts), entry_rows(db, labelled))


def _positions(listed: _Listed) -> dict[Facet, list[int]]:
    found, of_group, of_part = defaultdict(list), defaultdict(list), defaultdict(list)
    labels = labels_from(listed.entries)
    for position, group, digest, implementation, status, source, has_raw, moment in listed.runs:
        of_group[group].append(position)
        of_part[implementation].append(position)
        own = [facets.LISTED, ("status", status), ("day", moment[:10])]
        own += facets.of_run_label(labels.get(digest, {}))
        if source:
            own.append(("source", source))
        if has_raw:
            own.append(facets.HAS_RAW_DATA)
        for facet in own:
            found[facet].append(position)
    for group, positions in of_group.items():
        operation, *setting = listed.groups[group]
        found["operation", operation or ""] += positions
        if all(digest in listed.stored for digest in setting):
            found[facets.HAS_ITS_SETTING] += positions
        for digest in filter(None, (operation, *setting)):
            of_part[digest] += positions
    for digest, positions in of_part.items():
        for facet in facets.of_part(digest, listed.stored.get(digest), labels.get(digest, {})):
            found[facet] += positions
    return found


def _rows(listed: _Listed) -> tuple[list[tuple[str, bytes]], list[Posting]]:
    """Names are kept whole, and also as their tokens, of which there are far fewer to look in."""
    texts, postings = [], defaultdict[Facet, list[int]](list)
    for (field, term), positions in _positions(listed).items():
        if field == WORD:
            texts.append((str(term), BitMap(positions).serialize()))
            for token in TOKEN.findall(str(term)):
                postings[WORD, token] += positions
        else:
            postings[field, term] = positions
    return texts, [(*facet, BitMap(runs).serialize()) for facet, runs in postings.items()]


def _post(db: apsw.Connection, postings: list[Posting]) -> None:
    db.executemany(
        "INSERT INTO postings VALUES (?, ?, ?) "
        "ON CONFLICT (field, term) DO UPDATE SET runs = united(runs, excluded.runs)",
        postings,
    )


def _united(old: Any, new: Any) -> bytes:
    both = BitMap.deserialize(old) | BitMap.deserialize(new)
    both.run_optimize()
    return both.serialize()
