"""What a check found, as `verify` and the hooks print it."""

from collections import Counter

from kistore.cli.output import Screen, Styled
from kistore.results.verification import Fault, Verification
from kistore.text.words import counted

_MOST_NOTICES = 20


def render_verification(screen: Screen, result: Verification) -> None:
    listed: Counter[str] = Counter()
    for found in result.notices:
        listed[found.code] += 1
        if listed[found.code] <= _MOST_NOTICES:
            _render_fault(screen, found, "yellow")
    for code, count in listed.items():
        if count > _MOST_NOTICES:
            screen.line(Styled(code, "yellow"), f" and {count - _MOST_NOTICES:,} more in --json")
    for found in result.faults:
        _render_fault(screen, found, "red")
    if any(found.code == "REMOVED" for found in result.faults):
        screen.paragraph(
            "After a `git revert` of an unshared add, `kistore undo` drops both commits."
        )
    facts = [f"{counted(result.objects, 'object')} checked", counted(len(result.faults), "fault")]
    if result.notices:
        facts.append(counted(len(result.notices), "notice"))
    if result.missing:
        facts.append(f"{counted(len(result.missing), 'part')} referred to but missing")
    facts += [f"{n.path} not checked in full" for n in result.notices if n.code == "NOT_SEEN"]
    verdict = Styled("OK", "green") if result.ok else Styled("FAILED", "red")
    screen.line(verdict, f": {', '.join(facts)}.")


def _render_fault(screen: Screen, found: Fault, colour: str) -> None:
    screen.line(Styled(found.code, colour), f" {found.path}")
    screen.paragraph(found.message, indent=2)
    if found.fix:
        screen.line(Styled("  fix: ", "dim"), found.fix)
