"""Getting records out to others."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from kistore.store.base import Base, PathLike

if TYPE_CHECKING:
    from kistore.views.writes import ExportResult, PackResult, SyncResult


class Sharing(Base):
    def sync(self, remote: str | None = None, *, branch: str | None = None) -> SyncResult:
        """Fetch, verify, merge and push, trying again while others push first."""
        from kistore.storage.remote import Remote
        from kistore.storage.sync import Sync
        from kistore.storage.writer import writing

        if remote and os.path.isdir(remote) and f"remote.{remote}.url" not in self._repo.config:
            remote = os.path.abspath(remote)
        with self._access() as access:
            access.accept_policy()
            with writing(access.objects, self._progress) as writer:
                result = Sync(writer, Remote(access.repo, remote, branch)).run()
            access.accept_policy()
            return result

    def pack(self, *refs: str, output: PathLike, at: str | None = None) -> PackResult:
        """Write the records with their parts, labels, artifacts and rivals to one file."""
        from kistore.actions.packing import gather, write_pack

        with self._access() as access:
            return write_pack(access.ask(lambda judge: gather(judge, refs), at), Path(output))

    def export(self, output: PathLike, *, format: str, at: str | None = None) -> ExportResult:
        """Write the store out for other tools."""
        from kistore.actions.export import export
        from kistore.actions.output_file import is_stream
        from kistore.query.cache import drop_if_damaged

        if is_stream(Path(output)):  # Damage met halfway would make it start again.
            drop_if_damaged(self._repo)
        return self._ask(lambda judge: export(judge, format, Path(output)), at)
