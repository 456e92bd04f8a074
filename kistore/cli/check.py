"""kistore check"""

from typing import Annotated

import typer

from kistore.cli.common import AsJson, At, opened, report, text_option
from kistore.cli.output import Screen, Styled, write
from kistore.errors import UsageError
from kistore.results.regressions import CheckResult
from kistore.text.check_report import HEADER, as_markdown, findings, remarks, verdict


def check(
    context: typer.Context,
    since: Annotated[
        str, text_option("--since", "REV", "Judge the runs added since this commit of the store.")
    ],
    base: Annotated[
        str | None,
        text_option("--base", "COMMIT", "Compare only with ancestors of the merge base with this."),
    ] = None,
    checkout: Annotated[
        str | None, text_option("--checkout", "DIR", "The code's repository, if not the store's.")
    ] = None,
    against: Annotated[
        str | None,
        text_option("--against", "REF", "Pin the baseline: a run, source revision or commit."),
    ] = None,
    threshold: Annotated[
        str, text_option("--threshold", "PCT", "How much worse is a regression.")
    ] = "5%",
    require_baseline: Annotated[
        bool, typer.Option("--require-baseline", help="Fail if a benchmark has no baseline.")
    ] = False,
    format: Annotated[str, text_option("--format", "FORMAT", "text or markdown.")] = "text",
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """Exit 1 if the runs added since a commit are a regression.

    Example: kistore check --since HEAD~1
    """
    if format not in ("text", "markdown"):
        raise UsageError(f'--format takes text or markdown, not "{format}"')
    with opened(context) as store:
        result = store.check(
            since,
            base=base,
            against=against,
            checkout=checkout,
            threshold=threshold,
            require_baseline=require_baseline,
            at=at,
        )
    if format == "markdown" and not as_json:
        write(as_markdown(result))
    else:
        report(result, as_json, _render)
    if not result.ok:
        raise typer.Exit(1)


def _render(screen: Screen, result: CheckResult) -> None:
    for heading, rows, notes in findings(result):
        screen.line(Styled(heading, "bold"))
        screen.table(HEADER, rows, "<<>>>", flexible=1)
        for note in notes:
            screen.paragraph(note, "dim")
        screen.line()
    for remark in remarks(result):
        screen.paragraph(remark, "yellow")
    screen.line(Styled(verdict(result), "green" if result.ok else "red"))
