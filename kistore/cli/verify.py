"""kistore verify"""

from typing import Annotated

import typer

from kistore.cli.claim import render_claim_rows
from kistore.cli.common import AsJson, At, opened, report, text_option
from kistore.cli.faults import render_verification
from kistore.cli.output import Screen, Styled
from kistore.errors import UsageError
from kistore.results.claims import ClaimView
from kistore.results.packs import PackVerification
from kistore.results.records import RecordView, RunView
from kistore.results.verification import Verification
from kistore.store import Store
from kistore.text.claim_tables import reruns, summary
from kistore.text.quantities import standing_lines
from kistore.text.record_rows import attestation_rows


def verify(
    context: typer.Context,
    pack: Annotated[
        str | None, typer.Argument(metavar="[PACK]", help="A pack to check; needs no store.")
    ] = None,
    staged: Annotated[bool, typer.Option("--staged", help="Check only what is staged.")] = False,
    span: Annotated[str | None, text_option("--range", "A..B", "Check only these commits.")] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail on objects that this version cannot read.")
    ] = False,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """Check names, canonical form, schemas, references and that nothing was removed.

    Example: kistore verify --strict
    """
    result: Verification
    if pack is None:
        with opened(context) as store:
            result = store.verify(staged=staged, range=span, strict=strict, at=at)
    elif staged or span or at:
        raise UsageError("a pack is checked whole: leave out --staged, --range and --at")
    else:
        result = Store.verify_pack(pack, strict=strict)
    report(result, as_json, _render)
    if not result.ok:
        raise typer.Exit(1)


def _render(screen: Screen, result: Verification) -> None:
    if isinstance(result, PackVerification) and result.subjects:
        for view in result.subjects:
            _render_subject(screen, view)
        screen.paragraph(f"Ranks are derived from this pack, made at commit {result.commit}.")
        if result.policy_root:
            screen.paragraph(
                "Evidence rests on the pack's own policy. Check that its root is the one that "
                f"the index publishes: {result.policy_root}"
            )
    render_verification(screen, result)


def _render_subject(screen: Screen, view: RecordView) -> None:
    screen.paragraph(view.title, "bold")
    screen.line("  ", Styled(view.digest, "cyan"))
    if isinstance(view, RunView | ClaimView):
        for notice in view.notices:
            screen.paragraph(notice, "yellow", indent=2)
        for line in _findings(view):
            screen.paragraph(line, indent=2)
        if isinstance(view, ClaimView):
            render_claim_rows(screen, view)
        screen.rows((row.label, row.value) for row in attestation_rows(view))
    screen.line()


def _findings(view: RunView | ClaimView) -> list[str]:
    if isinstance(view, ClaimView):
        why = (
            "a verifier reran it"
            if any(r.confirms for r in view.reruns)
            else "the evidence of its weakest run"
        )
        return [
            summary(view),
            f"{view.evidence}: {why}",
            *(f"Rerun: {text}" for text in reruns(view)),
        ]
    return [*standing_lines(view), f"{view.evidence}: {view.evidence_reason}"]
