"""Opening a cache that describes a given tree. No state of the cache file may stop a query."""

import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from kistore.errors import StoreError
from kistore.progress import Progress
from kistore.query import schema
from kistore.storage.objects import Objects

T = TypeVar("T")

_BUSY_SECONDS = 2.0
_CACHE_KIB = 64_000


def with_cache(
    objects: Objects,
    tree: str,
    use: Callable[[sqlite3.Connection], T],
    progress: Progress,
    *,
    is_head: bool = True,
    searches: bool = False,
) -> T:
    """Call `use` on a cache of `tree`. Other revisions have a file of their own.

    The search index is brought up to date only for a `use` that `searches`.
    """
    main = objects.repo.state_dir / f"cache-{schema.VERSION}.sqlite"
    path = main if is_head else main.with_name(f"at-{main.name}")
    is_trusted = True
    for _ in range(3):
        try:
            with closing(_connect(path)) as db:
                if not is_head and schema.indexed_tree(db) is None:
                    _copy(main, db)
                if not _is_at(db, tree, searches):
                    _update(db, objects, tree, searches, progress)
                    if not _is_at(db, tree, searches):
                        continue
                return use(db)
        except (sqlite3.Error, ValueError, LookupError) as error:
            # Damage that SQLite does not notice shows as a row that cannot be decoded.
            if _is_unavailable(error):
                break
            is_trusted = False
            _discard(path)
            if not is_head:
                _discard(main)
    try:
        # An empty name is a temporary database, which SQLite spills to disk as it grows.
        with closing(sqlite3.connect("", isolation_level=None)) as db:
            if is_trusted:
                _copy(main, db)
            _update(db, objects, tree, searches, progress)
            return use(db)
    except sqlite3.OperationalError as error:
        raise StoreError(f"no room for a query cache, not even a temporary one: {error}") from error


def _connect(path: Path) -> sqlite3.Connection:
    if not path.exists():
        with suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            for outdated in path.parent.glob("*cache-*.sqlite*"):
                if schema.VERSION not in outdated.name:
                    outdated.unlink()
    return sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)


def _is_at(db: sqlite3.Connection, tree: str, searches: bool) -> bool:
    """If so, leaves a transaction open, so that no other process can change the answer."""
    db.execute("BEGIN")
    if schema.indexed_tree(db) == tree and (not searches or schema.get_meta(db, "is_listed")):
        return True
    db.execute("ROLLBACK")
    return False


def _update(
    db: sqlite3.Connection, objects: Objects, tree: str, searches: bool, progress: Progress
) -> None:
    db.execute("PRAGMA page_size = 8192")
    db.execute("PRAGMA synchronous = NORMAL")
    db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
    db.execute("BEGIN IMMEDIATE")
    if schema.indexed_tree(db) != tree:
        from kistore.query import indexer

        indexer.update(db, objects, tree, progress)
    if searches and not schema.get_meta(db, "is_listed"):
        from kistore.query.search import listing

        listing.update(db, progress)
    db.execute("COMMIT")
    # Only now: a first build through the log would write everything twice. A busy file can wait.
    with suppress(sqlite3.OperationalError):
        db.execute("PRAGMA journal_mode = WAL")


def _copy(source: Path, db: sqlite3.Connection) -> None:
    """Start from another cache if it can be read: a diff is far less work than a build."""
    # In a folder that cannot be written, SQLite opens a WAL database only as immutable.
    modes = ["mode=ro"] if Path(f"{source}-wal").exists() else ["mode=ro", "immutable=1"]
    for mode in modes if source.is_file() else ():
        with suppress(sqlite3.Error):
            uri = f"{source.as_uri()}?{mode}"
            with closing(sqlite3.connect(uri, uri=True, timeout=0, isolation_level=None)) as other:
                other.execute("BEGIN")
                if schema.indexed_tree(other):
                    other.backup(db)
                return


def _is_unavailable(error: Exception) -> bool:
    """Locked, read-only or full, as opposed to damaged."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (
        sqlite3.SQLITE_BUSY,
        sqlite3.SQLITE_LOCKED,
        sqlite3.SQLITE_READONLY,
        sqlite3.SQLITE_CANTOPEN,
        sqlite3.SQLITE_FULL,
        sqlite3.SQLITE_IOERR,
        sqlite3.SQLITE_PERM,
        sqlite3.SQLITE_PROTOCOL,
    )


def _discard(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        with suppress(OSError):
            Path(f"{path}{suffix}").unlink()
