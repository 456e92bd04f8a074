"""One command's access to a store."""

import sqlite3
from collections.abc import Callable
from typing import TypeVar

from kistore.progress import Progress
from kistore.query.cache import with_cache
from kistore.query.judge import Judge
from kistore.query.snapshot import Snapshot, TreeFiles
from kistore.storage.objects import Objects
from kistore.storage.revisions import Revision, revision

T = TypeVar("T")


class Access:
    def __init__(self, objects: Objects, warn: Callable[[str], None], progress: Progress) -> None:
        self.objects, self.repo, self.progress = objects, objects.repo, progress
        self._warn = warn
        self._warned: set[str] = set()

    def warn(self, message: str | None) -> None:
        if message and message not in self._warned:
            self._warned.add(message)
            self._warn(message)

    def tidy(self) -> None:
        """Clear what a killed write left, if there is any and nothing is in the way."""
        if self.repo.scratch_dir.exists():
            from kistore.storage.journal import tidy_if_possible

            tidy_if_possible(self.repo)

    def head(self) -> Revision:
        """Raises if there is no store, or one of a later format."""
        return revision(self.objects)

    def ask(self, question: Callable[[Judge], T], at: str | None = None) -> T:
        """Answer from HEAD, or from the revision `at`."""
        return self.ask_at(revision(self.objects, at), question, is_head=at is None)

    def ask_at(self, at: Revision, question: Callable[[Judge], T], *, is_head: bool) -> T:
        files = TreeFiles(self.objects, at.records)

        def answer(db: sqlite3.Connection) -> T:
            snapshot = Snapshot(db, files, at.commit)
            self.warn(snapshot.skipped_files())
            return question(Judge(snapshot))

        return with_cache(self.objects, at.records, answer, self.progress, is_head=is_head)
