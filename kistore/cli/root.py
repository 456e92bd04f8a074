"""The application without its commands: the options that come before one."""

from typing import Annotated

import typer

from kistore.cli.help import GroupedCommands
from kistore.cli.output import write_version


def _print_version(wanted: bool) -> None:
    if wanted:
        write_version()
        raise typer.Exit


def _options(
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


def root() -> typer.Typer:
    return typer.Typer(
        name="kistore",
        cls=GroupedCommands,
        callback=_options,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
