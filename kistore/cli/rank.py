"""kistore rank"""

from functools import partial
from itertools import groupby
from typing import Annotated

import typer

from kistore.cli.common import (
    REF_HELP,
    AsJson,
    At,
    Checkout,
    complete_ref,
    opened,
    render_head,
    text_option,
)
from kistore.cli.grid import is_sweep, render_grids
from kistore.cli.json_output import JsonList
from kistore.cli.output import Piece, Screen, Styled
from kistore.manifests.canonical import hex_of
from kistore.results.rankings import (
    Group,
    RankedRun,
    Ranking,
    SeriesRanking,
    SeriesRun,
    SeriesSummary,
)
from kistore.text.quantities import spread, times, told_apart
from kistore.text.words import FLAGS, counted, flagged, why_left_out

_SHOWN, _LARGEST_GRID = 20, 500


def rank(
    context: typer.Context,
    ref: Annotated[
        str | None, typer.Argument(metavar="[REF]", help=REF_HELP, autocompletion=complete_ref)
    ] = None,
    by: Annotated[str | None, text_option("--by", "series", "One row for each series.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help=f"Every group's own table, and not {_SHOWN} runs but all.")
    ] = False,
    checkout: Checkout = None,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """Rank the groups of a run, key, workload, operation or implementation.

    Example: kistore rank 65e01fad
    """
    # Printed as they come: a whole store's groups may not fit in memory.
    printer = JsonList("groups") if as_json else _Tables()
    with opened(context) as store:
        ranking = partial(store.rank, ref, by=by, checkout=checkout, at=at)
        if everything or as_json:
            printer.finish(ranking(each=printer.add))
            return
        found = ranking(limit=_SHOWN)
        if is_sweep(found.groups) and _SHOWN < found.total <= _LARGEST_GRID:
            found = whole if is_sweep((whole := ranking()).groups) else found
    screen = Screen()
    if is_sweep(found.groups):
        render_grids(screen, found.groups)
    else:
        for number, group in enumerate(found.groups):
            if number:
                screen.line()
            render_group(screen, group)
    _render_rest(screen, found, len(found.groups))
    screen.show()


class _Tables:
    def __init__(self) -> None:
        self._shown = 0

    def add(self, group: Group) -> None:
        screen = Screen()
        if self._shown:
            screen.line()
        render_group(screen, group)
        screen.show()
        self._shown += 1

    def finish(self, ranking: Ranking) -> None:
        screen = Screen()
        _render_rest(screen, ranking, self._shown)
        screen.show()


def _render_rest(screen: Screen, ranking: Ranking, shown: int) -> None:
    if not shown:
        screen.line("No runs to rank.")
    if hidden := ranking.total - shown:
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


def render_group(screen: Screen, group: Group) -> None:
    render_head(screen, group)
    if group.runs:
        header = ("#", "run", "implementation", "value", "95%", "n", "best", "base", "evidence")
        values = told_apart((run.value for run in group.runs), group.unit)
        rows = [_row(group, run, values[run.value]) for run in group.runs]
        screen.table(header, rows, "><<>>>>><", flexible=2)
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
            f"{hex_of(left.digest)[:8]}  {left.title}: {why_left_out(left.reasons)}", indent=2
        )


def _row(group: Group, run: RankedRun, value: str) -> list[Piece]:
    title = f"{run.title} (baseline)" if run.is_baseline else run.title
    return [
        str(run.rank),
        Styled(hex_of(run.digest)[:8], "cyan"),
        Styled(title, "bold" if run.rank == 1 else "none"),
        value,
        spread(run.value, run.low, run.high, group.unit),
        str(run.count) if isinstance(run, SeriesRun) else "",
        times(run.vs_best),
        times(run.vs_baseline) if run.vs_baseline else "",
        flagged(run.evidence, run.flags),
    ]
