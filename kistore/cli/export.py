"""kistore export"""

from typing import Annotated

import typer

from kistore.cli.common import AsJson, At, opened, report, text_option
from kistore.text.words import counted


def export(
    context: typer.Context,
    format: Annotated[str, text_option("--format", "F", "csv, jsonl, parquet or catalog.")],
    output: Annotated[
        str,
        typer.Option("-o", "--output", metavar="PATH", help="A file, or - for standard output."),
    ],
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """Write tables for other tools. A PATH that ends in .zst is compressed.

    Example: kistore export --format csv -o runs.csv
    """
    with opened(context) as store:
        result = store.export(output, format=format, at=at)
    if output != "-":
        message = f"Wrote {counted(result.rows, 'row')} to {result.path}."
        report(result, as_json, lambda screen, _: screen.line(message))
