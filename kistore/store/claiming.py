"""Freezing a table under one digest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kistore.store.base import Base, flat

if TYPE_CHECKING:
    from kistore.views.writes import Written


class Claiming(Base):
    def claim(
        self, *refs: str | Sequence[str], baseline: str | Sequence[str], title: str | None = None
    ) -> Written:
        """Freeze runs and their baseline, paired by group. `show` recomputes the table."""
        from kistore.actions.claim import claim

        with self._access() as access:
            return claim(access, flat(refs), flat([baseline]), title)
