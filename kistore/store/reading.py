"""Reading one record, or its ranking."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from kistore.errors import NotFoundError, UsageError
from kistore.query.judge import Judge
from kistore.store.base import Base, refuse_negative

if TYPE_CHECKING:
    from kistore.views.rankings import Group, Ranking
    from kistore.views.records import Citation, RecordView


class Reading(Base):
    def cat(self, ref: str, *, at: str | None = None) -> bytes:
        """The stored bytes, exactly."""
        from kistore.query.refs import resolve_object

        def read(judge: Judge) -> bytes:
            digest = resolve_object(judge.snapshot, ref).digest
            data = judge.snapshot.data(digest) or judge.snapshot.files.artifact(digest)
            if data is None:
                raise NotFoundError(f"{digest} is not in the store")
            return data

        return self._ask(read, at)

    def show(self, ref: str, *, at: str | None = None) -> RecordView:
        """Any object, resolved: a RunView for a run, a ServingRunView for a serving run."""
        from kistore.query.records import subject_of, view_of

        return self._ask(lambda judge: view_of(judge, subject_of(judge, ref)), at)

    def bundle(self, ref: str, *, at: str | None = None) -> dict[str, Any]:
        """The object with its parts and metadata, in a form that `add` reads back."""
        from kistore.query.records import bundle_of, subject_of, view_of

        return self._ask(lambda j: bundle_of(j.snapshot, view_of(j, subject_of(j, ref))), at)

    def rank(
        self,
        ref: str | None = None,
        *,
        by: str | None = None,
        limit: int | None = None,
        at: str | None = None,
    ) -> Ranking:
        """The groups that `ref` leads to, or all. `limit` caps the groups, and the runs in each.

        With by="series" it is a SeriesRanking.
        """
        groups: list[Group] = []
        return replace(self._rank_each(groups.append, ref, by, limit, at), groups=groups)

    def _rank_each(
        self,
        take: Callable[[Group], None],
        ref: str | None,
        by: str | None,
        limit: int | None,
        at: str | None,
    ) -> Ranking:
        """As `rank`, but each group goes to `take` and is not kept."""
        refuse_negative(limit=limit)
        rank: Callable[[Judge, str | None, int | None], tuple[Ranking, Iterator[Group]]]
        if by == "series":
            from kistore.query.series_rankings import series_ranking as rank
        elif by is None:
            from kistore.query.rankings import ranking as rank
        else:
            raise UsageError(f'runs can be ranked by series, but not by "{by}"')
        taken = 0

        def answer(judge: Judge) -> Ranking:
            nonlocal taken  # A cache that proves damaged is rebuilt, and asked again.
            rest, groups = rank(judge, ref, limit)
            for group in islice(groups, taken, None):
                take(group)
                taken += 1
            return rest

        return self._ask(answer, at)

    def _completions(self, start: str) -> list[str]:
        from kistore.query.refs import completions

        return self._ask(lambda judge: completions(judge.snapshot, start), None)

    def cite(self, ref: str, *, format: str = "text", at: str | None = None) -> Citation:
        """A citation as text, bibtex, csl or markdown."""
        return self._citation(self.show(ref, at=at), format)

    def _citation(self, view: RecordView, format: str = "text") -> Citation:
        from kistore.actions.permalinks import permalink
        from kistore.text.citations import citation

        return citation(view, permalink(self._repo.refreshed(), view), format)
