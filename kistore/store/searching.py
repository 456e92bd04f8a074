"""Finding runs and implementations."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kistore.errors import UsageError
from kistore.store.base import Base, refuse_negative

if TYPE_CHECKING:
    from kistore.views.search import Resolution, SearchResult


class Searching(Base):
    def search(
        self, query: str, *, limit: int | None = 20, offset: int = 0, at: str | None = None
    ) -> SearchResult:
        """The runs that match every word and filter, group by group and best first."""
        from kistore.query.search.finding import search
        from kistore.query.search.language import parse

        terms = parse(query)
        refuse_negative(limit=limit, offset=offset)
        return self._ask(lambda judge: search(judge, terms, limit, offset), at, searches=True)

    def resolve(self, query: str, *, limit: int | None = 5, at: str | None = None) -> Resolution:
        """The best match of each group that meets a need, else of the nearest workloads."""
        from kistore.query.search.language import parse
        from kistore.query.search.resolving import resolve

        if not (terms := parse(query)):
            raise UsageError("say what you need, as in: rmsnorm gpu:H100 hidden=4096")
        refuse_negative(limit=limit)
        return self._ask(lambda judge: resolve(judge, terms, limit), at, searches=True)
