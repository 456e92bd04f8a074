"""kistore history"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

import typer

from kistore.cli.common import AsJson, At, Ref, opened, render_head, report
from kistore.cli.output import Piece, Screen, Styled
from kistore.manifests.canonical import hex_of
from kistore.results.history import History, HistoryRecord, HistoryRun
from kistore.text.quantities import quantity, spread, told_apart
from kistore.text.words import counted, why_left_out

_BARS = "▁▂▃▄▅▆▇█"
_SHOWN = 10


def history(
    context: typer.Context,
    ref: Ref,
    everything: Annotated[
        bool, typer.Option("--all", help=f"Every run and record, not the last {_SHOWN}.")
    ] = False,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """Show a group's runs in time, and each record with its margin.

    Example: kistore history 65e01fad
    """
    with opened(context) as store:
        found = store.history(ref, at=at)
    report(found, as_json, lambda screen, _: _render(screen, found, everything))


def _sparkline(values: Sequence[float], room: int) -> str:
    """Where the values outnumber the columns, each column is the median of its share."""
    count = min(len(values), room)
    edges = [n * len(values) // count for n in range(count + 1)]
    shares = (sorted(values[start:end]) for start, end in pairwise(edges))
    # Halved, so that the range of any two floats is finite.
    points = [share[(len(share) - 1) // 2] / 2 for share in shares]
    low, span = min(points), max(points) - min(points)
    return "".join(_BARS[round((point - low) / span * 7) if span else 3] for point in points)


def _render(screen: Screen, found: History, everything: bool) -> None:
    render_head(screen, found)
    _render_trend(screen, found)
    for noun, runs in (("record", found.records), ("run", found.runs)):
        if not runs:
            continue
        shown = runs if everything else runs[-_SHOWN:]
        cut = f"; the last {len(shown)} follow (use --all)" if len(shown) < len(runs) else ""
        screen.line()
        screen.line(Styled(counted(len(runs), noun), "bold"), cut)
        header = ("observed", "run", "implementation", "value", "95%", "margin")
        values = told_apart((run.value for run in shown), found.unit)
        rows = [_row(run, found, values[run.value]) for run in shown]
        screen.table(header, rows, "<<<>>>", flexible=2)


def _render_trend(screen: Screen, found: History) -> None:
    runs = [run for run in found.runs if not run.excluded]
    values = [run.value for run in runs if run.value is not None]
    if not values:
        screen.line("No run is eligible for a record.")
        return
    screen.line()
    screen.line(Styled(_sparkline(values, screen.width), "cyan"))
    dates = dict.fromkeys(run.observed_at[:10] for run in (runs[0], runs[-1]))
    ends = dict.fromkeys(quantity(value, found.unit) for value in (min(values), max(values)))
    pooled = " · each bar is a median" if len(values) > screen.width else ""
    screen.paragraph(f"{' to '.join(dates)} · {' to '.join(ends)}{pooled}", "dim")


def _row(run: HistoryRun, found: History, value: str) -> list[Piece]:
    margin = ""
    if isinstance(run, HistoryRecord):
        margin = "first" if run.previous is None else "–"
        if run.margin is not None:
            percent = f"{run.margin:,.1%}" if run.margin >= 0.001 else f"{run.margin * 100:.1g}%"
            margin = ("-" if found.direction == "lower" else "+") + percent
    title = f"{run.title} ({why_left_out(run.excluded)})" if run.excluded else run.title
    return [
        run.observed_at[:10],
        Styled(hex_of(run.digest)[:8], "cyan"),
        Styled(title, "yellow" if run.excluded else "none"),
        value,
        "" if run.value is None else spread(run.value, run.low, run.high, found.unit),
        margin,
    ]
