"""kistore search, kistore resolve"""

from typing import Annotated

import typer

from kistore.cli.common import AsJson, At, opened, render_head, report
from kistore.cli.output import Piece, Screen, Styled
from kistore.manifests.canonical import hex_of
from kistore.query.search.filters import FILTERS
from kistore.query.search.language import joined
from kistore.results.search import Candidate, FoundRun, Resolution, SearchResult
from kistore.text.quantities import found_values, place, quantity_if_any
from kistore.text.words import FLAGS, counted, flagged

_QUERY_HELP = (
    f"Words, axes (hidden=4096, 'batch>=16') and filters, each as NAME:VALUE: {', '.join(FILTERS)}."
)
Query = Annotated[list[str] | None, typer.Argument(metavar="QUERY...", help=_QUERY_HELP)]
Limit = Annotated[int, typer.Option("--limit", metavar="N", help="Show at most this many.")]


def search(
    context: typer.Context,
    query: Query = None,
    limit: Limit = 20,
    offset: Annotated[int, typer.Option("--offset", metavar="N", help="Skip this many.")] = 0,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """Find the runs that match words and filters.

    Example: kistore search rmsnorm gpu:B200 dtype:bf16 hidden=4096
    """
    with opened(context) as store:
        result = store.search(joined(query or ()), limit=limit, offset=offset, at=at)
    report(result, as_json, _render_search)


def resolve(
    context: typer.Context,
    query: Query = None,
    limit: Limit = 5,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """Find the best implementation for a need, and how to install it.

    Example: kistore resolve rmsnorm gpu:B200 shape:2048x4096
    """
    with opened(context) as store:
        result = store.resolve(joined(query or ()), limit=limit, at=at)
    report(result, as_json, _render_resolution)


def _render_search(screen: Screen, result: SearchResult) -> None:
    if result.runs:
        header = ("run", "implementation · workload · hardware", "value", "rank", "evidence")
        values = found_values(result.runs)
        rows = [_row(run, values[run.digest]) for run in result.runs]
        screen.table(header, rows, "<<>><", flexible=1)
    _render_flags(screen, result.runs)
    end = result.offset + len(result.runs)
    more = f"; --offset {end} shows the next" if result.runs and end < result.total else ""
    shown = f"{len(result.runs):,} of " if len(result.runs) < result.total else ""
    screen.line(f"{shown}{counted(result.total, 'run')}{more}.")
    for hint in result.hints:
        screen.paragraph(hint)


def _row(run: FoundRun, value: str) -> list[Piece]:
    title = f"{run.implementation_title} · {run.workload_title} · {run.hardware}"
    return [
        Styled(hex_of(run.digest)[:8], "cyan"),
        f"{title} ({', '.join(run.excluded)})" if run.excluded else title,
        value,
        f"{run.rank}/{run.group_size}" if run.rank else "–",
        flagged(run.evidence, run.flags),
    ]


def _render_flags(screen: Screen, runs: list[FoundRun]) -> None:
    for flag in sorted({flag for run in runs for flag in run.flags}):
        screen.paragraph(" ".join(FLAGS[flag]), "yellow")


def _render_resolution(screen: Screen, result: Resolution) -> None:
    if not result.total:
        screen.line("No ranked run meets that need.")
    elif not result.exact:
        screen.line("No exact match. These workloads are the nearest.")
    elif result.total > 1:
        screen.line(f"{result.total:,} groups match. They are not comparable: each has its best.")
    else:
        screen.line("1 group matches.")
    for hint in result.hints:
        screen.paragraph(hint)
    shown: list[FoundRun] = []
    for group in result.groups:
        screen.line()
        render_head(screen, group)
        for gap in group.differences:
            asked = gap.wanted if gap.relation == "=" else gap.relation + gap.wanted
            text = f"{gap.field} is {gap.found or 'not stated'}; you asked for {asked}"
            screen.paragraph(text, "yellow", indent=2)
        for label, run in (("best", group.best), ("best deployable", group.best_deployable)):
            if run:
                _render_candidate(screen, label, run)
                shown.append(run)
    _render_flags(screen, shown)
    if hidden := result.total - len(result.groups):
        screen.line()
        screen.line(f"{counted(hidden, 'more group')}; add filters, or raise --limit.")


def _render_candidate(screen: Screen, label: str, run: Candidate) -> None:
    standing = place(run.rank, run.group_size, run.excluded)
    value, evidence = quantity_if_any(run.value, run.unit), flagged(run.evidence, run.flags)
    rows = [
        (label, run.implementation_title),
        (f"run {hex_of(run.digest)[:8]}", f"{value} · {standing} · {evidence}"),
        ("licence", run.license or ""),
        ("cannot deploy", ", ".join(run.reasons)),
    ]
    screen.rows(row for row in rows if row[1])
    for recipe in run.install:
        needs = ", ".join(f"{name} {version}" for name, version in recipe.requirements.items())
        screen.rows([("install", recipe.variant + (f" (needs {needs})" if needs else ""))])
        # Never wrapped, so that it can be pasted.
        screen.line("    ", recipe.command)
