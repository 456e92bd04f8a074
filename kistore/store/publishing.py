"""The store as web pages."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kistore.store.base import Base, PathLike, flat

if TYPE_CHECKING:
    from kistore.views.writes import SiteResult


class Publishing(Base):
    def site(
        self, folder: PathLike, *, base_url: str | None = None, at: str | None = None
    ) -> SiteResult:
        """Write every page as a static file. Only files of an earlier build are replaced."""
        from kistore.actions import permalinks
        from kistore.web.site import build_site

        with self._access() as access:
            return build_site(
                access, Path(folder), permalinks.base_url(access.repo, base_url) or "", at
            )

    def serve(
        self,
        *,
        host: str = "127.0.0.1",
        port: int = 8000,
        allow_hosts: str | Sequence[str] = (),
        ready: Callable[[str], None] = print,
    ) -> None:
        """Serve the pages and the JSON API until interrupted. `ready` gets the address."""
        from kistore.actions.permalinks import base_url
        from kistore.web.server import serve

        ask = partial(self._ask, at=None, searches=True)
        ask(lambda _: None)  # A store that cannot be read fails here, not on each page.
        base = base_url(self._repo.refreshed())
        serve(ask, base, (host, port), flat([allow_hosts]), ready)
