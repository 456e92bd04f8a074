"""kistore hooks"""

import sys
from typing import Annotated

import typer

from kistore.cli.common import AsJson, opened, report
from kistore.cli.faults import render_verification
from kistore.cli.output import Screen
from kistore.store import Store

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
    result = Store.hooks_run(name, sys.stdin)
    if not result.ok:
        screen = Screen()
        render_verification(screen, result)
        screen.show(sys.stderr)
        raise typer.Exit(1)
