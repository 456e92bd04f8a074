"""The entry point: finds the command, runs it, and turns an error into a message and a code."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from kistore import __version__
from kistore.cli.output import discard, tell, write
from kistore.errors import KistoreError, ReaderGone, StoreError

# Each command is the function of that name in a module of this package, in the order of --help.
COMMANDS = {
    "init": "init",
    "run": "run",
    "add": "add",
    "undo": "add",
    "digest": "add",
    "show": "show",
    "cat": "show",
    "cite": "show",
    "rank": "rank",
    "search": "search",
    "resolve": "search",
    "compare": "compare",
    "history": "history",
    "serving": "serving",
    "hardware": "coverage",
    "models": "coverage",
    "records": "coverage",
    "diff": "diff",
    "trend": "trend",
    "check": "check",
    "link": "attest",
    "claim": "claim",
    "verify": "verify",
    "hooks": "hooks",
    "sync": "exchange",
    "pack": "exchange",
    "reproduce": "reproduce",
    "attest": "attest",
    "retract": "attest",
    "trust": "trust",
    "env": "add",
    "export": "exchange",
    "site": "publish",
    "serve": "publish",
}

_INTERRUPTED = 130


def _print_version(wanted: bool) -> None:
    if wanted:
        write(f"kistore {__version__}")
        raise typer.Exit


def _root(
    directory: Annotated[
        str | None,
        typer.Option(
            "-C", metavar="DIR", help="The store. Else $KISTORE_DIR, else found from here."
        ),
    ] = None,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """A git-backed, content-addressed store of benchmark records."""


def application(only: str | None = None) -> typer.Typer:
    """Every command, or `only` one: building the others would slow each start."""
    app = typer.Typer(
        name="kistore",
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [only] if only in COMMANDS else COMMANDS:
        assert name
        command = getattr(import_module(f"kistore.cli.{COMMANDS[name]}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> int:
    # Parsed JSON holds no cycles, and looking for them so often takes a third of a large add.
    gc.set_threshold(100_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Finding them reads every package.
    try:
        return run(sys.argv[1:])
    finally:
        gc.freeze()  # Nor is it worth looking once more on the way out.


def run(arguments: Sequence[str]) -> int:
    words = list(arguments)
    position = 2 if words[:1] == ["-C"] else 0
    try:
        application(words[position] if position < len(words) else None)(words, prog_name="kistore")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else 0
    except ReaderGone:
        discard(sys.stdout)
        return 0
    except KistoreError as error:
        tell(f"error: {error}")
        return error.exit_code
    except OSError as error:
        tell(f"error: {error}")
        return StoreError.exit_code
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0
