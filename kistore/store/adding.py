"""Getting records in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kistore.errors import UsageError
from kistore.progress import no_progress
from kistore.store.base import Addable, Base, PathLike, disk_errors, flat, python_warning

if TYPE_CHECKING:
    from kistore.views.records import RunView
    from kistore.views.writes import AddResult, ObjectId


class Adding(Base):
    def add(
        self,
        *inputs: Addable | Sequence[Addable],
        dry_run: bool = False,
        commit: bool = True,
        relabel: bool = False,
        source: str | None = None,
        license: str | None = None,
        source_url: str | None = None,
        attribution: str | None = None,
        attach: PathLike | Sequence[PathLike] = (),
        **options: Any,
    ) -> AddResult:
        """Store files, folders, "-" or parsed documents in one commit, or none of them.

        `options` are the other flags of `kistore add`, such as format, by and hardware.
        """
        from kistore.actions.add import add_batch
        from kistore.actions.attaching import label_attachments, read_attachments
        from kistore.actions.credit import credit_project, credit_source
        from kistore.formats.batch import Batch
        from kistore.formats.context import Reading
        from kistore.formats.options import options_from
        from kistore.formats.reading import read_all

        if not commit and self._repo.work_tree is None:
            raise UsageError("a bare store has no index to stage in, so it needs a commit")
        with self._access() as access:
            access.head()
            batch = Batch()
            attached = read_attachments(flat([attach]), batch)
            read_all(flat(inputs), Reading(options_from(options), batch, self._progress))
            label_attachments(attached, batch)
            credit_source(batch, source, license, source_url, attribution)
            credit_project(batch, options.get("project"))
            return add_batch(access, batch, dry_run=dry_run, commit=commit, relabel=relabel)

    def record(
        self,
        operation: str,
        shapes: Mapping[str, Any],
        implementation: str,
        timings: Iterable[float],
        *,
        unit: str,
        statistic: str = "median",
        **options: Any,
    ) -> RunView:
        """Store timings taken here and now. `options` are those of `add`."""
        from kistore.actions.record import record, recorded

        result = recorded(operation, shapes, implementation, timings, unit, statistic)
        with self._access() as access:
            return record(access, result, {"hardware": "here", "observed_at": "now"} | options)

    @staticmethod
    def env() -> dict[str, Any]:
        """This machine as an environment manifest, with nothing in it that drifts."""
        from kistore.formats.probe import environment_here

        return environment_here()

    @staticmethod
    def digest(
        *inputs: Addable | Sequence[Addable],
        warn: Callable[[str], None] = python_warning,
        **options: Any,
    ) -> list[ObjectId]:
        """The digest of each manifest in the inputs. Needs no store."""
        from kistore.formats.batch import Batch
        from kistore.formats.context import Reading
        from kistore.formats.options import options_from
        from kistore.formats.reading import read_all
        from kistore.views.writes import ObjectId

        with disk_errors():
            batch = read_all(flat(inputs), Reading(options_from(options), Batch(), no_progress))
        if batch.skipped and not batch.items:
            warn(f"skipped {batch.skipped[0].item}: {batch.skipped[0].reason}")
        return [ObjectId(digest, item.kind) for digest, item in batch.items.items()]
