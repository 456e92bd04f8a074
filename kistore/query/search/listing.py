"""Bringing the search index up to date with the rest of the cache."""

import sqlite3
from collections import defaultdict

from pyroaring import BitMap

from kistore.manifests import kinds
from kistore.progress import Progress
from kistore.query import schema
from kistore.query.search import facets
from kistore.query.search.facets import Facet
from kistore.query.search.language import WORD
from kistore.query.search.postings import TOKEN
from kistore.query.snapshot import labels_in, stored_in

_CHUNK = 20_000

Postings = defaultdict[Facet, list[int]]


def update(db: sqlite3.Connection, progress: Progress) -> None:
    """Runs inside the caller's transaction."""
    db.create_function("united", 2, _united)
    _find_stale(db)
    gone = db.execute("SELECT position FROM stale CROSS JOIN listed USING (grp, run)").fetchall()
    _write(db, defaultdict(list, {facets.GONE: [position for (position,) in gone]}))
    db.executemany("DELETE FROM listed WHERE position = ?", gone)
    # Runs that share parts get neighbouring positions, which is what makes the bitmaps small.
    listing = db.execute(
        """INSERT INTO listed (grp, run) SELECT s.grp, s.run FROM stale s
           CROSS JOIN groups g ON g.id = s.grp CROSS JOIN runs r ON r.grp = s.grp AND r.id = s.run
           ORDER BY g.operation, s.grp"""
    )
    count, last = listing.rowcount, listing.lastrowid or 0
    for done in range(0, count, _CHUNK):
        progress("Indexing for search", done, count)
        _write(db, _postings(db, last - count + done))
    db.execute("DELETE FROM stale")
    db.execute("DELETE FROM touched")
    schema.set_meta(db, "unlisted_id", schema.get_meta(db, "next_id"))
    schema.set_meta(db, "is_listed", True)


def _find_stale(db: sqlite3.Connection) -> None:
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


def _postings(db: sqlite3.Connection, after: int) -> Postings:
    """The facets of the runs at the next positions."""
    rows = db.execute(
        """SELECT position, l.grp, digest, implementation, status, source, raw, moment
           FROM listed l CROSS JOIN runs r ON r.grp = l.grp AND r.id = l.run
           WHERE position > ? ORDER BY position LIMIT ?""",
        (after, _CHUNK),
    ).fetchall()
    postings: Postings = defaultdict(list)
    of_group, of_part = defaultdict(list), defaultdict(list)
    labels = labels_in(db, (row[2] for row in rows))
    for position, group, digest, implementation, status, source, has_raw, moment in rows:
        of_group[group].append(position)
        of_part[implementation].append(position)
        own = [facets.LISTED, ("status", status), ("day", moment[:10])]
        own += facets.of_run_label(labels[digest])
        if source:
            own.append(("source", source))
        if has_raw:
            own.append(facets.HAS_RAW_DATA)
        for facet in own:
            postings[facet].append(position)
    settings = []
    for group, positions in of_group.items():
        query = "SELECT operation, workload, protocol, environment FROM groups WHERE id = ?"
        operation, *setting = db.execute(query, (group,)).fetchone()
        postings["operation", operation or ""] += positions
        settings.append((setting, positions))
        for digest in filter(None, (operation, *setting)):
            of_part[digest] += positions
    stored, labels = stored_in(db, of_part), labels_in(db, of_part)
    for setting, positions in settings:
        if all(digest in stored for digest in setting):
            postings[facets.HAS_ITS_SETTING] += positions
    for digest, positions in of_part.items():
        for facet in facets.of_part(digest, stored.get(digest), labels[digest]):
            postings[facet] += positions
    return postings


def _write(db: sqlite3.Connection, postings: Postings) -> None:
    """Names are kept whole, and also as their tokens, of which there are far fewer to look in."""
    texts = {str(facet[1]): postings.pop(facet) for facet in list(postings) if facet[0] == WORD}
    tokens: dict[str, list[int]] = defaultdict(list)
    for text, positions in texts.items():
        for token in TOKEN.findall(text):
            tokens[token] += positions
    postings.update(((WORD, token), positions) for token, positions in tokens.items())
    db.executemany(
        "INSERT INTO texts VALUES (?, ?)",
        ((text, BitMap(positions).serialize()) for text, positions in texts.items()),
    )
    db.executemany(
        "INSERT INTO postings VALUES (?, ?, ?) "
        "ON CONFLICT (field, term) DO UPDATE SET runs = united(runs, excluded.runs)",
        ((*facet, BitMap(positions).serialize()) for facet, positions in postings.items()),
    )


def _united(old: bytes, new: bytes) -> bytes:
    both = BitMap.deserialize(old) | BitMap.deserialize(new)
    both.run_optimize()
    return both.serialize()
