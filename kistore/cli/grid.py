"""A sweep's ranking as a grid of shapes by implementations."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from kistore.cli.output import Piece, Screen, Styled
from kistore.results.rankings import Group, RankedRun, SeriesRun
from kistore.text.quantities import told_apart
from kistore.text.words import FLAGS

_FEWEST_SHAPES, _MOST_COLUMNS = 3, 8
_WINNER = "◀"


def _alike(groups: Sequence[Group]) -> list[list[Group]]:
    """Those that differ only in their workload."""
    found = defaultdict(list)
    for group in groups:
        found[group.environment, group.protocol, group.metric, group.statistic, group.unit].append(
            group
        )
    return list(found.values())


def _columns(groups: Sequence[Group]) -> list[str]:
    """Most wins first."""
    wins: Counter[str] = Counter()
    for group in groups:
        wins.update({title: run.rank == 1 for title, run in _best(group).items()})
        wins.update(dict.fromkeys((left.title for left in group.excluded), 0))
    return sorted(wins, key=lambda title: (-wins[title], title))


def _best(group: Group) -> dict[str, RankedRun]:
    return {run.title: run for run in reversed(group.runs)}


def is_sweep(groups: Sequence[Group]) -> bool:
    """A few rivals over several shapes, with none of their runs cut from the list."""
    return bool(groups) and all(
        len(some) >= _FEWEST_SHAPES
        and 2 <= len(_columns(some)) <= _MOST_COLUMNS
        and all(group.size == len(group.runs) for group in some)
        and sum(len(_best(group)) > 1 for group in some) * 2 > len(some)
        for some in _alike(groups)
    )


def render_grids(screen: Screen, groups: Sequence[Group]) -> None:
    for some in _alike(groups):
        first, columns = some[0], _columns(some)
        screen.paragraph(first.hardware, "bold")
        screen.paragraph(f"{first.metric} {first.statistic} · {first.direction} is better", "dim")
        baselines = {run.title for group in some for run in group.runs if run.is_baseline}
        names = [f"{title} (baseline)" if title in baselines else title for title in columns]
        # Long titles go into a legend, or they would leave the shapes no room.
        if sum(max(len(name), 10) + 2 for name in names) > screen.width - 20:
            letters = [chr(ord("A") + number) for number in range(len(names))]
            screen.rows(zip(letters, names, strict=True), margin=5)
            names = letters
        wins = [sum(_best(g)[t].rank == 1 for g in some if t in _best(g)) for t in columns]
        rows: list[list[Piece]] = [
            *(_row(group, columns) for group in some),
            [Styled("wins", "dim"), *(f"{n}  " for n in wins)],
        ]
        screen.table(["shape", *names], rows, "<" + ">" * len(columns), flexible=0)
        screen.line()
    for caveat in dict.fromkeys(caveat for group in groups for caveat in group.caveats):
        screen.paragraph(caveat, "yellow")
    flagged = defaultdict(set)
    for run in (run for group in groups for run in group.runs):
        for flag in run.flags:
            flagged[FLAGS[flag][1]].add(run.title)
    everyone = {run.title for group in groups for run in group.runs}
    for meaning, titles in flagged.items():
        whose = "" if titles == everyone else f": {', '.join(sorted(titles))}"
        screen.paragraph(f"{meaning.capitalize()}{whose}.", "yellow")
    is_by_series = any(isinstance(run, SeriesRun) for group in groups for run in group.runs)
    cell = "the median of its runs" if is_by_series else "its best run"
    screen.paragraph(
        f"{_WINNER} marks the best and its ties. A cell is {cell}; `rank --all` has more.", "dim"
    )


def _row(group: Group, columns: list[str]) -> list[Piece]:
    best, left_out = _best(group), {left.title for left in group.excluded}
    texts = told_apart((run.value for run in best.values()), group.unit)

    def cell(title: str) -> Piece:
        if (run := best.get(title)) is None:
            return Styled("left out  ", "yellow") if title in left_out else "–  "
        return (
            Styled(f"{texts[run.value]} {_WINNER}", "bold")
            if run.rank == 1
            else f"{texts[run.value]}  "
        )

    return [group.title, *map(cell, columns)]
