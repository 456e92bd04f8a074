"""kistore reproduce"""

import sys
from collections import defaultdict
from typing import Annotated

import typer

from kistore.cli.common import AsJson, Checkout, Key, complete_ref, opened, report, text_option
from kistore.cli.output import Piece, Screen, Styled, tell
from kistore.cli.run import Timeout, interruptible
from kistore.results.measuring import Reproduction, RerunRow
from kistore.text.changes import change_text
from kistore.text.quantities import times, told_apart
from kistore.text.words import counted

_COLOURS = {True: "green", False: "red", None: "yellow"}
_HEADLINES = {True: "Reproduced", False: "Could not reproduce", None: "Not judged"}


def reproduce(
    context: typer.Context,
    ref: Annotated[
        str,
        typer.Argument(
            metavar="REF", help="A run, a claim, or a pack's file.", autocompletion=complete_ref
        ),
    ],
    yes: Annotated[bool, typer.Option("--yes", help="Run the recipe without asking.")] = False,
    checkout: Checkout = None,
    hardware: Annotated[
        str | None, text_option("--hardware", "NAME", "What to call this machine.")
    ] = None,
    rounds: Annotated[int | None, text_option("--rounds", "N", "At most this many; 10.")] = None,
    timeout: Timeout = None,
    key: Key = None,
    as_json: AsJson = False,
) -> None:
    """Run a record's recipe again, and sign the outcome. Exit 1 if it does not hold.

    The recipe is someone else's code: it is shown first, and runs only if you say yes.

    Example: kistore reproduce 11fb7182
    """

    def ask(recipe: str) -> bool:
        tell(f"{recipe}\n")
        if yes or not (sys.stdin and sys.stdin.isatty()):
            return yes
        tell("Run it? [y/N]")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    with interruptible(), opened(context) as store:
        result = store.reproduce(
            ref,
            ask=ask,
            checkout=checkout,
            hardware=hardware,
            rounds=rounds,
            timeout=timeout,
            key=key,
        )
    report(result, as_json, _render)
    if result.agrees is False:
        raise typer.Exit(1)


def _render(screen: Screen, result: Reproduction) -> None:
    header = ("run", "original", "rerun", "change", "outcome")
    alike = defaultdict(list)
    for row in result.rows:
        alike[row.title, row.rerun].append(row)
    # A claim may have many runs of one benchmark. The middle one stands for them.
    middles = (
        sorted(rows, key=lambda row: row.value or 0)[len(rows) // 2]
        for _, rows in sorted(alike.items(), key=lambda item: item[0][0])
    )
    screen.table(header, list(map(_row, middles)), "<>>><", flexible=0)
    for difference in result.differences:
        screen.paragraph(f"Differs from the original's {difference}", "yellow")
    if not result.differences:
        screen.paragraph("The machine and packages are as the original's.", "dim")
    figures = ""
    if result.rerun_figure:
        figures = f": {times(result.rerun_figure)} here, against the claimed {times(result.figure)}"
    why = f" ({result.outcome})" if result.agrees is None else ""
    screen.paragraph(f"{_HEADLINES[result.agrees]}{why}{figures}.", _COLOURS[result.agrees])
    screen.paragraph(
        f"Signed after {counted(result.rounds, 'round')}, in commit {(result.commit or '')[:8]}. "
        f"Its evidence is {result.evidence}. `kistore sync` shares this."
    )


def _row(row: RerunRow) -> list[Piece]:
    texts = told_apart([row.value, row.rerun_value], row.unit)
    change = "" if row.rerun_value is None else change_text(row.change)
    outcome = Styled(row.outcome, _COLOURS[row.agrees])
    return [row.title, texts[row.value], texts[row.rerun_value], change, outcome]
