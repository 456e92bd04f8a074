"""kistore add, and kistore digest"""

from collections import Counter
from typing import Annotated

import typer

from kistore.cli.common import AsJson, opened, report, text_option
from kistore.cli.output import Screen, Styled
from kistore.manifests.kinds import noun
from kistore.store import Store
from kistore.text.quantities import standing_lines
from kistore.text.words import counted
from kistore.views.writes import AddResult, ObjectId, Placing

Paths = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Files, folders, or - for standard input.")
]

_MOST_LISTED = 8


def add(
    context: typer.Context,
    paths: Paths,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check, and write nothing.")] = False,
    no_commit: Annotated[
        bool, typer.Option("--no-commit", help="Stage the files for a commit of your own.")
    ] = False,
    relabel: Annotated[
        bool, typer.Option("--relabel", help="Replace the labels of objects already stored.")
    ] = False,
    source: Annotated[
        str | None, text_option("--source", "NAME", "Who published the results.")
    ] = None,
    license: Annotated[
        str | None, text_option("--license", "SPDX", "The source's licence.")
    ] = None,
    source_url: Annotated[
        str | None, text_option("--source-url", "URL", "The source's page.")
    ] = None,
    attribution: Annotated[
        str | None, text_option("--attribution", "TEXT", "The credit that the source asks for.")
    ] = None,
    project: Annotated[
        str | None,
        text_option("--project", "NAME", "The project that the implementations belong to."),
    ] = None,
    attach: Annotated[
        list[str] | None, text_option("--attach", "FILE", "A log, source or samples to store too.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Store benchmark results in one commit, and say where they rank.

    Example: kistore add run.json --source "My lab" --license CC-BY-4.0
    """
    with opened(context) as store:
        result = store.add(
            *paths,
            dry_run=dry_run,
            commit=not no_commit,
            relabel=relabel,
            source=source,
            license=license,
            source_url=source_url,
            attribution=attribution,
            project=project,
            attach=attach or (),
        )
    verb = "Would add" if dry_run else "Staged" if no_commit else "Added"
    report(result, as_json, lambda screen, result: _render(screen, result, verb))


def digest(paths: Paths, as_json: AsJson = False) -> None:
    """Print the digest of each manifest in a file. Needs no store.

    Example: kistore digest run.json
    """

    def render(screen: Screen, found: list[ObjectId]) -> None:
        for item in found:
            screen.line(f"{item.digest}  {item.kind}")

    report(Store.digest(*paths), as_json, render)


def _render(screen: Screen, result: AddResult, verb: str) -> None:
    screen.paragraph(_outcome(result, verb))
    for placing in result.placings:
        _render_placing(screen, placing)
    summary = result.summary
    if summary.groups and not result.placings:
        screen.paragraph(
            f"{counted(summary.runs, 'run')} in {counted(summary.groups, 'group')}: "
            f"{summary.first:,} at rank 1, {summary.excluded:,} left out. See `kistore rank`."
        )
    if not summary.runs and len(result.added) <= _MOST_LISTED:
        screen.rows((noun(item.kind), item.digest) for item in result.added)
    missing = [(noun(part.kind), part.digest) for part in result.missing_parts]
    _render_some(screen, "Missing, and used once added:", missing)
    _render_some(screen, "Skipped:", [("", f"{s.item}: {s.reason}") for s in result.skipped])


def _outcome(result: AddResult, verb: str) -> str:
    done = []
    if result.added:
        counts = Counter(item.kind for item in result.added)
        done.append(", ".join(counted(count, noun(kind)) for kind, count in counts.items()))
    if result.relabelled:
        done.append(f"labels for {counted(len(result.relabelled), 'object')}")
    stored = f"{counted(len(result.existing), 'object')} already stored"
    if not done:
        return f"Nothing new: {stored}."
    commit = f" in commit {result.commit[:8]}" if result.commit else ""
    return f"{verb} {' and '.join(done)}{commit}" + (f"; {stored}." if result.existing else ".")


def _render_placing(screen: Screen, placing: Placing) -> None:
    screen.line()
    screen.paragraph(placing.title, "bold")
    screen.line("  ", Styled(placing.digest, "cyan"))
    for line in standing_lines(placing):
        screen.paragraph(line, indent=2)


def _render_some(screen: Screen, title: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        screen.line()
        screen.line(Styled(title, "yellow"))
        screen.rows(rows[:_MOST_LISTED])
        if len(rows) > _MOST_LISTED:
            screen.line(f"  and {len(rows) - _MOST_LISTED:,} more; --json lists them all")
