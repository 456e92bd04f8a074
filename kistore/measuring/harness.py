"""A user's command in one checkout: set up once, and then run round after round."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from kistore.errors import InputError, StoreError
from kistore.formats.batch import Batch, Origin
from kistore.formats.detection import read_all
from kistore.formats.harness.checkout import Checkout
from kistore.formats.importer import Importer
from kistore.formats.inputs import Input
from kistore.formats.options import options_from
from kistore.formats.this_machine import probe
from kistore.manifests import kinds
from kistore.manifests.canonical import Json, present
from kistore.measuring.privacy import publishable, secrets_in
from kistore.measuring.processes import CommandFailed, execute
from kistore.measuring.recipes import VARIABLES, RunRecipe
from kistore.measuring.toolchain import Toolchain, code_folders, toolchain_of
from kistore.progress import no_progress

OUT = "{out}"

# They are of one measuring, and not of how to measure.
_NOT_IN_A_RECIPE = ("observed_at", "branch", "checkout")
# Set inside a hook or `git rebase --exec`. They would lead a harness's git to the wrong checkout.
_OF_GIT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


class Job(NamedTuple):
    """`folder` is relative to a checkout's root. `options` are the flags of `add`."""

    command: Sequence[str]
    setup: str | None
    folder: str
    options: Mapping[str, Any]
    timeout: float | None = None


def this_machine() -> Json:
    with suppress(StoreError):  # The file or --hardware may name what cannot be probed.
        return probe().spec
    return {}


class Harness:
    """`name` is what messages call this checkout, if it is not the user's own."""

    def __init__(self, job: Job, root: Path, checkout: Checkout, name: str | None = None) -> None:
        self.job, self.root, self.checkout, self._name = job, root, checkout, name
        self.folder = (root / job.folder).resolve()
        self.env = {name: value for name, value in os.environ.items() if name not in _OF_GIT}
        if not (self.folder.is_relative_to(root) and self.folder.is_dir()):
            raise CommandFailed(f"{name} has no folder {job.folder}")

    def set_up(self) -> None:
        if self.job.setup:
            with TemporaryDirectory(prefix="kistore-") as logs:
                self._execute(["sh", "-c", self.job.setup], self.env, Path(logs))

    @cached_property
    def toolchain(self) -> Toolchain:
        return toolchain_of(self.job.command, self.folder, self.env)

    @cached_property
    def imports(self) -> list[str]:
        return code_folders(self.toolchain, self.root)

    @cached_property
    def recipe(self) -> RunRecipe:
        """Asked for after the set-up, which may install packages."""
        job, checkout = self.job, self.checkout

        def told(text: str) -> str:
            return publishable([text], self.env)[0]

        options = {"project": checkout.project} | dict(job.options)
        return RunRecipe(
            command=publishable(list(job.command), self.env),
            setup=job.setup and told(job.setup),
            folder=job.folder,
            imports=self.imports,
            repository=job.options.get("repository"),
            commit=checkout.commit,
            edits=checkout.edits,
            options=present(**{n: v for n, v in options.items() if n not in _NOT_IN_A_RECIPE}),
            variables={name: told(self.env[name]) for name in VARIABLES if name in self.env},
            machine=this_machine(),
            packages=self.toolchain.packages,
            compilers=self.toolchain.compilers,
        )

    def measure(self) -> Batch:
        """One round."""
        batch = Batch()
        batch.recipe = batch.add_artifact(self.recipe.data, Origin("the recipe"))
        options = options_from({"hardware": "here", "observed_at": "now"} | dict(self.job.options))
        with TemporaryDirectory(prefix="kistore-", ignore_cleanup_errors=True) as logs:
            out = Path(logs, "out")
            command = [word.replace(OUT, str(out)) for word in self.job.command]
            is_named = command != list(self.job.command)
            printed = self._execute(command, self.env | {"KISTORE_OUT": str(out)}, Path(logs))
            read_all(
                [_results(out, printed, is_named)],
                Importer(options, batch, no_progress, self.checkout),
            )
        if not batch.digests(kinds.RUN, kinds.SERVING_RUN):
            why = f": {batch.skipped[0].reason}" if batch.skipped else ""
            raise InputError(f"the command measured nothing{why}")
        stored = repr((batch.labels, [item.data for item in batch.items.values()]))
        if any(secret in stored for secret in secrets_in(" ".join(self.job.command), self.env)):
            raise InputError(
                "nothing was stored: the results repeat a secret, as hyperfine does with a "
                "command. Pass it in the environment, or name the benchmark (hyperfine -n)"
            )
        return batch

    def _execute(self, command: Sequence[str], env: Mapping[str, str], logs: Path) -> Path:
        try:
            return execute(command, self.folder, env, self.job.timeout, logs)
        except CommandFailed as error:
            where = (
                f"in a checkout of {self._name}, which has only that commit's files, "
                if self._name
                else ""
            )
            raise CommandFailed(f"nothing was stored: {where}{error}") from None


def _results(out: Path, printed: Path, is_named: bool) -> Input | Path:
    """`is_named` if the command was given `out`, and so was expected to write to it."""
    if out.is_dir():
        return out
    if out.exists() and out.stat().st_size:
        return Input(f"what the command wrote to {OUT}", out)
    if not printed.stat().st_size:
        raise InputError(f"the command wrote nothing to {OUT} or $KISTORE_OUT, and printed nothing")
    unused = f" (it wrote nothing to {OUT})" if is_named else ""
    return Input(f"the command's output{unused}", printed)
