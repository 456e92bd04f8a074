"""Runs side by side, in time, and in serving cohorts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kistore.store.base import Base, flat, refuse_negative

if TYPE_CHECKING:
    from kistore.views.comparison import Comparison
    from kistore.views.history import History
    from kistore.views.serving import ServingResult


class Comparing(Base):
    def compare(self, *refs: str | Sequence[str], at: str | None = None) -> Comparison:
        """2 to 8 runs: each one's ratio to the first, or the fields that keep them apart."""
        from kistore.query.comparison import comparison

        return self._ask(lambda judge: comparison(judge, flat(refs)), at)

    def history(self, ref: str, *, at: str | None = None) -> History:
        """The runs and records of the one group that `ref` leads to."""
        from kistore.query.history import history

        return self._ask(lambda judge: history(judge, ref), at)

    def serving(
        self,
        *query: str | Sequence[str],
        objective: str | None = None,
        constraints: str | Sequence[str] = (),
        limit: int | None = None,
        at: str | None = None,
    ) -> ServingResult:
        """Serving runs by cohort, ranked by `objective` or else by the Pareto frontier."""
        from kistore.query.serving import serving
        from kistore.query.serving_terms import parse

        refuse_negative(limit=limit)
        parsed = parse(flat(query), objective, flat([constraints]))
        return self._ask(lambda judge: serving(judge, parsed, limit), at)
