"""What pages ask of the cache and no command does."""

from collections.abc import Iterator

from kistore.errors import NotFoundError
from kistore.query.runs import GroupRow, RunRow, groups_where
from kistore.query.snapshot import Snapshot


def group_name(snapshot: Snapshot, group: GroupRow) -> str:
    """Until its workload is in the store a group has no key, and goes by its least run."""
    least = "SELECT min(digest) FROM runs WHERE grp = ?"
    return group.key or snapshot.column(least, group.id)[0]


def group_named(snapshot: Snapshot, digest: str) -> GroupRow:
    """By its key, or by any of its runs."""
    condition = "key = ?1 OR id = (SELECT grp FROM objects WHERE digest = ?1)"
    if found := groups_where(snapshot, condition, digest):
        return found[0]
    raise NotFoundError("this store has no such group")


def ungrouped_objects(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    """The kind and digest of every record but the kernel runs."""
    yield from snapshot.db.execute(
        "SELECT kind, digest FROM objects WHERE sound AND grp IS NULL ORDER BY digest"
    )


def parts_of_runs(snapshot: Snapshot) -> Iterator[str]:
    """Every digest that a kernel run names, stored or not, and the operations of those runs."""
    columns = ("operation", "workload", "protocol", "environment")
    shared = " UNION ".join(f"SELECT {column} FROM groups" for column in columns)
    rows = snapshot.db.execute(f"{shared} UNION SELECT implementation FROM runs")
    return (digest for (digest,) in rows if digest)


def store_identity(snapshot: Snapshot) -> str:
    """What stays as a store grows: its first receipt, else its first run, else its commit."""
    firsts = ("receipts ORDER BY added", "runs ORDER BY moment")
    found = (snapshot.column(f"SELECT digest FROM {first}, digest LIMIT 1") for first in firsts)
    return str(next(filter(None, found), [snapshot.commit])[0])


def totals(snapshot: Snapshot) -> dict[str, int]:
    tables = {"run": "runs", "group": "groups", "serving run": "serving_runs"}
    return {
        noun: snapshot.column(f"SELECT count(*) FROM {table}")[0] for noun, table in tables.items()
    }


def latest_runs(snapshot: Snapshot, limit: int) -> list[RunRow]:
    rows = snapshot.db.execute("SELECT * FROM runs ORDER BY moment DESC, digest LIMIT ?", (limit,))
    return list(map(RunRow._make, rows))


def measured_implementations(snapshot: Snapshot) -> list[str]:
    """Those that a run names, stored or not."""
    return snapshot.column("SELECT DISTINCT implementation FROM runs")


def cohort_keys(snapshot: Snapshot) -> list[str]:
    return snapshot.column(
        "SELECT DISTINCT cohort FROM serving_runs WHERE cohort NOT NULL "
        "ORDER BY model, workload, cohort"
    )


def source_slugs(snapshot: Snapshot) -> list[str]:
    return snapshot.column(
        """SELECT term FROM terms WHERE field = 'source'
           UNION SELECT source FROM runs WHERE source NOT NULL
           UNION SELECT json_extract(spec, '$.sourceNative.source') AS named
           FROM serving_runs JOIN objects USING (digest) WHERE named NOT NULL ORDER BY 1"""
    )
