"""What a check found, as `verify` and the hooks print it."""

from kistore.cli.output import Screen, Styled
from kistore.text.words import counted
from kistore.views.checks import Fault, Verification


def render_verification(screen: Screen, result: Verification) -> None:
    for found in result.notices:
        _render_fault(screen, found, "yellow")
    for found in result.faults:
        _render_fault(screen, found, "red")
    facts = [f"{counted(result.objects, 'object')} checked", counted(len(result.faults), "fault")]
    if result.notices:
        facts.append(counted(len(result.notices), "notice"))
    if result.missing:
        facts.append(f"{counted(len(result.missing), 'part')} referred to but missing")
    verdict = Styled("OK", "green") if result.ok else Styled("FAILED", "red")
    screen.line(verdict, f": {', '.join(facts)}.")


def _render_fault(screen: Screen, found: Fault, colour: str) -> None:
    screen.line(Styled(found.code, colour), f" {found.path}")
    screen.paragraph(found.message, indent=2)
    if found.fix:
        screen.line(Styled("  fix: ", "dim"), found.fix)
