"""kistore verify"""

from typing import Annotated

import typer

from kistore.cli.common import AsJson, At, opened, report
from kistore.cli.output import Screen, Styled
from kistore.text.words import counted
from kistore.views.checks import Fault, Verification


def verify(
    context: typer.Context,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail on objects that this version cannot read.")
    ] = False,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """Check names, canonical form, schemas, references and that nothing was removed.

    Example: kistore verify --strict
    """
    with opened(context) as store:
        result = store.verify(strict=strict, at=at)
    report(result, as_json, render_verification)
    if not result.ok:
        raise typer.Exit(1)


def render_verification(screen: Screen, result: Verification) -> None:
    for found in result.notices:
        _render_fault(screen, found, "yellow")
    for found in result.faults:
        _render_fault(screen, found, "red")
    facts = [f"{counted(result.objects, 'object')} checked", counted(len(result.faults), "fault")]
    if result.notices:
        facts.append(f"{len(result.notices):,} that this version cannot read")
    if result.missing:
        facts.append(f"{counted(len(result.missing), 'part')} referred to but missing")
    verdict = Styled("OK", "green") if result.ok else Styled("FAILED", "red")
    screen.line(verdict, f": {', '.join(facts)}.")


def _render_fault(screen: Screen, found: Fault, colour: str) -> None:
    screen.line(Styled(found.code, colour), f" {found.path}")
    screen.paragraph(found.message, indent=2)
    if found.fix:
        screen.line(Styled("  fix: ", "dim"), found.fix)
