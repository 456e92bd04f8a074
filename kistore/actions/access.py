"""One command's access to a store."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import apsw

from kistore.progress import Progress
from kistore.query.cache import with_cache
from kistore.query.judge import Judge
from kistore.query.snapshot import Snapshot, TreeFiles
from kistore.storage.objects import Objects
from kistore.storage.pin import read_pin, write_pin
from kistore.storage.revisions import Revision, revision
from kistore.trust.chain import Pin, Trust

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

    def warn_if_on_no_branch(self, commit: str | None) -> None:
        if commit and self.repo.branch() is None:
            self.warn(
                f"HEAD is detached, so commit {commit[:8]} is on no branch, and the next checkout "
                "or `git submodule update` leaves it behind. Keep it with `kistore sync`, or with "
                "`git switch -c NAME` in the store"
            )

    def tidy(self) -> None:
        """Clear what a killed write left, if there is any and nothing is in the way."""
        if self.repo.scratch_dir.exists():
            from kistore.storage.journal import tidy_if_possible

            tidy_if_possible(self.repo)

    def head(self) -> Revision:
        """Raises if there is no store, or one of a later format."""
        return revision(self.objects)

    def ask(
        self, question: Callable[[Judge], T], at: str | None = None, *, searches: bool = False
    ) -> T:
        """Answer from HEAD, or from the revision `at`."""
        return self.ask_at(
            revision(self.objects, at), question, is_head=at is None, searches=searches
        )

    def accept_policy(self) -> None:
        """Move the pin up to HEAD's policy, as any query does, but without the cache."""
        from kistore.storage.policies import chain_in

        records = self.objects.records_at(self.repo.resolve("HEAD"))
        pin = read_pin(self.repo)
        self._accept(chain_in(self.objects, records).trust(pin), pin)

    def _accept(self, trust: Trust, pin: Pin | None) -> None:
        """The pin only ever moves forward. A reader who cannot write it goes without."""
        self.warn(trust.trouble)
        if trust.pin and trust.pin != pin:
            with suppress(OSError):
                write_pin(self.repo, trust.pin)

    def ask_at(
        self, at: Revision, question: Callable[[Judge], T], *, is_head: bool, searches: bool = False
    ) -> T:
        files = TreeFiles(self.objects, at)

        def answer(db: apsw.Connection) -> T:
            snapshot = Snapshot(db, files, at.commit)
            self.warn(snapshot.skipped_files())
            judge = Judge(snapshot, read_pin(self.repo), is_head=is_head)
            if is_head:
                self._accept(judge.trust, judge.pin)
            return question(judge)

        return with_cache(
            self.objects, at.records, answer, self.progress, is_head=is_head, searches=searches
        )
