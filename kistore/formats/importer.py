"""What every reader is given."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from kistore.formats.batch import Batch
from kistore.formats.options import Options
from kistore.progress import Progress

if TYPE_CHECKING:
    from kistore.formats.harness.checkout import Checkout
    from kistore.formats.harness.result import Result
    from kistore.formats.harness.runs import Runs


class Importer:
    """A reader puts manifests into `batch`, and gives a harness's results to `add`.

    `measured` is the checkout in which kistore itself ran the harness, as it was beforehand.
    """

    def __init__(
        self, options: Options, batch: Batch, progress: Progress, measured: "Checkout | None" = None
    ) -> None:
        self.options, self.batch, self.progress, self.measured = options, batch, progress, measured
        # Of a commit that a harness took from its checkout, the one with that code.
        self.code_commit: Callable[[str], str] = str

    def add(self, result: "Result") -> None:
        self._runs.add(result)

    def finish(self) -> None:
        if self.options.by or self.options.baseline:
            self._runs.refuse_unmatched_flags()
        if self.options.direction:
            self._runs.warn_of_unused_direction()

    @cached_property
    def _runs(self) -> "Runs":
        # Imported late, so that adding plain manifests does not pay for it.
        from kistore.formats.harness.runs import Runs

        return Runs(self.options, self.batch, self.measured)
