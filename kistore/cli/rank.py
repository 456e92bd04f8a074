"""kistore rank"""

from itertools import groupby
from typing import Annotated

import typer

from kistore.cli.common import REF_HELP, AsJson, At, complete_ref, opened, report, text_option
from kistore.cli.output import Piece, Screen, Styled
from kistore.manifests.canonical import hex_of, short
from kistore.text.quantities import quantity, spread, times
from kistore.text.words import FLAGS, counted
from kistore.views.rankings import (
    Group,
    GroupHead,
    RankedRun,
    Ranking,
    SeriesRanking,
    SeriesRun,
    SeriesSummary,
)

_SHOWN = 20


def rank(
    context: typer.Context,
    ref: Annotated[
        str | None, typer.Argument(metavar="[REF]", help=REF_HELP, autocompletion=complete_ref)
    ] = None,
    by: Annotated[str | None, text_option("--by", "series", "One row for each series.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help=f"Every group and run, not the first {_SHOWN}.")
    ] = False,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """Rank the groups of a run, key, workload, operation or implementation.

    Example: kistore rank 65e01fad
    """
    with opened(context) as store:
        ranking = store.rank(ref, by=by, limit=None if everything or as_json else _SHOWN, at=at)
    report(ranking, as_json, _render)


def _render(screen: Screen, ranking: Ranking) -> None:
    if not ranking.groups:
        screen.line("No runs to rank.")
    for number, group in enumerate(ranking.groups):
        if number:
            screen.line()
        render_group(screen, group)
    if hidden := ranking.total - len(ranking.groups):
        screen.line()
        screen.line(f"{counted(hidden, 'more group')}; name one, or use --all.")
    if isinstance(ranking, SeriesRanking):
        for metric, rows in groupby(ranking.summary, key=lambda row: row.metric):
            _render_summary(screen, metric, list(rows))


def _render_summary(screen: Screen, metric: str, rows: list[SeriesSummary]) -> None:
    reference = next(row.title for row in rows if row.is_reference)
    screen.line()
    screen.paragraph(f"Over all groups of {metric.replace(':', ' ')}, against {reference}", "bold")
    cells = [[r.title, f"{r.wins} of {r.groups}", times(r.geomean), str(r.shared)] for r in rows]
    screen.table(("series", "wins", "geomean", "shared groups"), cells, "<>>>", flexible=0)


def render_head(screen: Screen, group: GroupHead) -> None:
    screen.paragraph(group.title, "bold")
    screen.paragraph(group.hardware)
    measured = f"{group.metric} {group.statistic} · {group.direction} is better"
    key = f"key {short(group.comparison_key)}" if group.comparison_key else "workload missing"
    screen.paragraph(f"{measured if group.metric else 'no measurement'} · {key}", "dim")


def render_group(screen: Screen, group: Group) -> None:
    render_head(screen, group)
    if group.runs:
        header = ("#", "run", "implementation", "value", "95%", "n", "best", "base", "evidence")
        screen.table(header, [_row(group, run) for run in group.runs], "><<>>>>><", flexible=2)
    for run in group.runs:
        if run.evidence in ("verified", "replicated"):
            screen.paragraph(f"{hex_of(run.digest)[:8]} was {run.evidence_reason}", "dim")
    if flags := sorted({flag for run in group.runs for flag in run.flags}):
        screen.paragraph("   ".join(" ".join(FLAGS[flag]) for flag in flags), "yellow")
    if hidden := group.size - len(group.runs):
        screen.line(f"{counted(hidden, 'more run')}; use --all.")
    if group.excluded:
        screen.line(Styled(f"Left out ({group.excluded_count}):", "yellow"))
    for left in group.excluded:
        screen.paragraph(
            f"{hex_of(left.digest)[:8]}  {left.title}: {', '.join(left.reasons)}", indent=2
        )


def _row(group: Group, run: RankedRun) -> list[Piece]:
    title = f"{run.title} (baseline)" if run.is_baseline else run.title
    return [
        str(run.rank),
        Styled(hex_of(run.digest)[:8], "cyan"),
        Styled(title, "bold" if run.rank == 1 else "none"),
        quantity(run.value, group.unit),
        spread(run.value, run.low, run.high, group.unit),
        str(run.count) if isinstance(run, SeriesRun) else "",
        times(run.vs_best),
        times(run.vs_baseline) if run.vs_baseline else "",
        run.evidence + "".join(FLAGS[flag][0] for flag in run.flags),
    ]
