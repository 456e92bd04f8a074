"""The regression gate."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from kistore.store.base import Base, PathLike

if TYPE_CHECKING:
    from kistore.views.regressions import CheckResult


class Checking(Base):
    def check(
        self,
        since: str,
        *,
        base: str | None = None,
        against: str | None = None,
        checkout: PathLike | None = None,
        threshold: float | str = 5,
        require_baseline: bool = False,
        at: str | None = None,
    ) -> CheckResult:
        """Judge the runs added since a commit of the store. `threshold` is in %.

        `base` is a commit of the code, which is in `checkout` or else in the store's repository.
        """
        from kistore.actions.check import check

        with self._access() as access:
            return check(
                access,
                since,
                base=base,
                against=against,
                checkout=None if checkout is None else Path(checkout),
                threshold=threshold,
                require_baseline=require_baseline,
                at=at,
            )
