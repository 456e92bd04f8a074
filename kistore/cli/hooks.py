"""kistore hooks"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from kistore.cli.common import AsJson, opened, report, warn
from kistore.cli.faults import render_verification
from kistore.cli.output import Screen
from kistore.errors import UsageError
from kistore.store import Store
from kistore.views.checks import Verification

hooks = typer.Typer(
    help="Guard the store with git hooks.\n\nExample: kistore hooks install", no_args_is_help=True
)


@hooks.command()
def install(
    context: typer.Context,
    server: Annotated[
        bool, typer.Option("--server", help="Install pre-receive, which checks pushes.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Install the pre-commit hook. A hook that is already there keeps working.

    Example: kistore hooks install --server
    """
    with opened(context) as store:
        path = store.hooks_install(server=server)
    report({"path": str(path)}, as_json, lambda screen, _: screen.line(f"Installed {path}"))


@hooks.command(hidden=True)
def run(name: str) -> None:
    """What the hook scripts call. It works on the repository that git is running the hook in."""
    if name not in ("pre-commit", "pre-receive"):
        raise UsageError(f'kistore has no hook "{name}"')
    for result in _checks(name):
        if not result.ok:
            screen = Screen()
            render_verification(screen, result)
            screen.show(sys.stderr)
            raise typer.Exit(1)


def _checks(name: str) -> Iterator[Verification]:
    yield Store._check_for_hook(sys.stdin if name == "pre-receive" else None)
    # The pre-commit framework also runs with nothing staged: over a range, or over all files.
    start, end = (os.environ.get(f"PRE_COMMIT_{side}_REF") for side in ("FROM", "TO"))
    is_committing = "GIT_INDEX_FILE" in os.environ
    if name == "pre-commit" and "PRE_COMMIT" in os.environ and not is_committing:
        store = Store(Path.cwd(), warn=warn)
        yield store.verify(range=f"{start}..{end}") if start and end else store.verify()
