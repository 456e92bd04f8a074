"""A claim's figure in words, and its table as cells, Markdown or LaTeX."""

from collections import Counter
from collections.abc import Iterable

from kistore.errors import UsageError
from kistore.manifests.canonical import short
from kistore.manifests.kinds import noun
from kistore.results.claims import ClaimRow, ClaimSide, ClaimView
from kistore.results.records import RecordView
from kistore.text.latex import latex, tabular
from kistore.text.quantities import times, told_apart
from kistore.text.words import FLAGS, counted, markdown, markdown_row, some_of, why_left_out

HEADER = ("Workload", "Claimed", "Baseline", "Speed-up")
_MOST_NAMED = 3


def figure(view: ClaimView) -> str:
    """Such as "1.42× over 40 shapes (geometric mean)"."""
    if view.figure is None:
        return "No figure: the table is incomplete"
    is_each_a_shape = len({row.workload for row in view.rows}) == len(view.rows)
    over = counted(len(view.rows), "shape" if is_each_a_shape else "group")
    return f"{times(view.figure)} over {over} (geometric mean){_dispute(view)}"


def _dispute(view: ClaimView) -> str:
    return f", disputed by {_listed(view.disputed_by)}" if view.disputed_by else ""


def cautions(view: ClaimView) -> list[str]:
    """What is not known of some of its runs."""
    return [FLAGS[flag][1] for flag in view.flags if flag != "could_not_reproduce"]


def facts(view: ClaimView) -> dict[str, str]:
    """What a reader needs beside the figure, by label."""
    rows = view.rows
    ratios = [row.speedup for row in rows if row.speedup is not None]
    found = {
        "claimed": _listed(title for row in rows for title in row.claimed.titles),
        "baseline": _listed(title for row in rows for title in row.baseline.titles),
        "hardware": _listed(row.hardware for row in rows),
        "metric": _listed(f"{r.metric} ({r.direction} is better)" for r in rows if r.metric),
        "made by": _listed(view.authors),
    }
    if len(ratios) > 1:
        wins = f"better in {sum(ratio > 1 for ratio in ratios):,} of {len(rows):,}"
        found["range"] = f"{times(min(ratios))} to {times(max(ratios))}, {wins}"
    found["rerun"] = "; ".join(reruns(view))
    return {label: text for label, text in found.items() if text} | {"evidence": view.evidence}


def reruns(view: ClaimView) -> list[str]:
    return [f"{times(r.figure)} on {r.hardware}, by {r.signer}" for r in view.reruns]


def summary(view: ClaimView) -> str:
    known = facts(view)
    sides = ""
    if view.figure is not None:
        sides = f": {known['claimed']} against {known['baseline']}, on {known['hardware']}"
    return "; ".join([figure(view) + sides, *cautions(view)])


def cells(view: ClaimView) -> list[list[str]]:
    """One line under HEADER for each row."""
    return [
        [name, *_values(row), times(row.speedup)]
        for name, row in zip(_names(view.rows), view.rows, strict=True)
    ]


def runs_by_row(view: ClaimView) -> list[tuple[str, str]]:
    """Each row's name, with the digests of the runs on its two sides."""

    def named(side: ClaimSide) -> str:
        return _listed(map(short, side.runs)) or "none"

    return [
        (name, f"{named(row.claimed)} against {named(row.baseline)}")
        for name, row in zip(_names(view.rows), view.rows, strict=True)
    ]


def table(view: RecordView, format: str) -> str:
    writers = {"markdown": _markdown, "latex": _latex}
    if format not in writers:
        raise UsageError(f'unknown format "{format}": choose from text, {", ".join(writers)}')
    if not isinstance(view, ClaimView):
        raise UsageError(f"only a claim has a {format} table, not this {noun(view.kind)}")
    return writers[format](view)


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return some_of(distinct[:_MOST_NAMED], len(distinct))


def _names(rows: list[ClaimRow]) -> list[str]:
    """Each row's title, with whatever else it takes to tell the rows apart."""
    names = [row.title for row in rows]
    for details in (
        [row.hardware for row in rows],
        [row.metric for row in rows],
        [row.comparison_key and short(row.comparison_key) for row in rows],
    ):
        uses, variants = Counter(names), Counter(zip(names, details, strict=True))
        names = [
            f"{name} · {detail}" if detail and variants[name, detail] < uses[name] else name
            for name, detail in zip(names, details, strict=True)
        ]
    return [name + _mark(row) for name, row in zip(names, rows, strict=True)]


def _mark(row: ClaimRow) -> str:
    marks = why_left_out(row.excluded), "disputed" if row.disputed_by else ""
    told = ", ".join(filter(None, marks))
    return f" ({told})" if told else ""


def _values(row: ClaimRow) -> list[str]:
    sides = row.claimed, row.baseline
    texts = told_apart((side.value for side in sides), row.unit)
    return [
        texts[side.value] + (f" (n={len(side.runs)})" if side.value and side.runs[1:] else "")
        for side in sides
    ]


def _markdown(view: ClaimView) -> str:
    grid = [
        markdown_row(HEADER),
        "|---|--:|--:|--:|",
        *(markdown_row(map(markdown, row)) for row in cells(view)),
        markdown_row(
            [f"**Geometric mean{markdown(_dispute(view))}**", "", "", f"**{times(view.figure)}**"]
        ),
    ]
    blocks = [
        *(f"> Warning: {markdown(notice)}" for notice in view.notices),
        f"**{markdown(view.title)}**. {markdown(summary(view))}.",
        "\n".join(grid),
        f"Claim `{view.digest}`",
    ]
    return "\n\n".join(blocks)


def _latex(view: ClaimView) -> str:
    """The digest is in the caption, so that the printed page can be checked."""
    sentences = [*(notice.rstrip(".") for notice in view.notices), view.title, summary(view)]
    caption = rf"{latex('. '.join(sentences))}. Claim \texttt{{{short(view.digest)}}}."
    mean = [f"Geometric mean{_dispute(view)}", "", "", times(view.figure)]
    return (
        f"% kistore claim {view.digest}\n{tabular(caption, 'lrrr', [HEADER], cells(view), [mean])}"
    )
