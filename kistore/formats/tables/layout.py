"""Which column of a user's own table is which. Where that is in doubt, it says so."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from kistore.errors import InputError, suggestion
from kistore.formats.options import Options
from kistore.formats.tables.cells import Table, column_key
from kistore.formats.tables.columns import Column, column_of

# Columns such as fwd_ms and bwd_ms are parts of one result, and no rivals.
_PHASE_WORDS = (
    "fwd bwd forward backward total h2d d2h copy transfer kernel compile build setup warmup first "
    "cold warm prefill decode e2e ttft tpot itl read write wall user sys system host launch"
)
_PHASES = frozenset(_PHASE_WORDS.split())
# Times that are not the kernel's own, and words that say that one is.
_ASIDE_WORDS = "compile compilation build setup warmup init load jit autotune h2d d2h launch"
_ASIDES = frozenset(_ASIDE_WORDS.split())
_OWN = ("", "kernel", "gpu", "cuda", "exec", "execution", "run", "total", "wall")
_NAMES = ("kernel", "kernel_name", "name", "version", "function")
_RANKED = ("median", "mean", None, "minimum")


@dataclass
class Layout:
    """`values` are rivals, if there are several. `doubts` say why it is only a guess."""

    roles: dict[str, Column] = field(default_factory=dict)
    by: list[Column] = field(default_factory=list)
    parameters: list[Column] = field(default_factory=list)
    values: list[Column] = field(default_factory=list)
    further: list[Column] = field(default_factory=list)
    ignored: list[Column] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def names(columns: Iterable[Column]) -> str:
    return ", ".join(column.header for column in columns)


def layout_of(table: Table, options: Options, file: str) -> Layout:
    columns = [column_of(at, name, table.column(at)) for at, name in enumerate(table.header)]

    def named(flag: str, wanted: Sequence[str]) -> list[Column]:
        return [_named(columns, name, f"{file}: {flag}") for name in wanted]

    layout = Layout(
        by=named("--by", options.by),
        parameters=named("--parameters", options.parameters),
        values=named("--value", options.value),
        ignored=named("--ignore", options.ignore),
    )
    told = {c.at for c in (*layout.by, *layout.parameters, *layout.values, *layout.ignored)}
    unsure = []
    for column in (column for column in columns if column.at not in told):
        if column.role and not (column.is_result and column.role == "check"):
            if layout.roles.setdefault(column.role, column) is not column:
                unsure.append(column)
        elif column.is_result:
            layout.further.append(column)
        elif column.unit or column.is_a_setting:
            layout.parameters.append(column)
        else:
            unsure.append(column)
    _place_names(layout, unsure, is_confirmed=bool(options.value))
    _place_numbers(layout, [column for column in unsure if column.is_numeric])
    if not layout.values:
        _choose_value(layout, file)
    _check_that_rivals_meet(layout, told)
    layout.parameters.sort(key=lambda column: column.at)
    return layout


def _named(columns: list[Column], name: str, where: str) -> Column:
    for found in (
        [c for c in columns if c.header == name],
        [c for c in columns if c.key == column_key(name)],
    ):
        if len(found) == 1:
            return found[0]
    hint = suggestion(name, [column.header for column in columns]) or f"; it has {names(columns)}"
    raise InputError(f'{where}: no column is named "{name}"{hint}')


def _place_names(layout: Layout, unsure: list[Column], *, is_confirmed: bool) -> None:
    """A kernel or a name is a rival, unless another column tells the rivals apart."""
    if column := layout.roles.pop("implementation", None):
        (layout.parameters if layout.by else layout.by).append(column)
    texts = [column for column in unsure if not column.is_numeric]
    for column in sorted(texts, key=lambda column: not column.key.startswith("kernel")):
        has_rivals = bool(layout.by or layout.values[1:])
        is_free = "operation" not in layout.roles and column.key in _NAMES
        if is_free and (has_rivals or (is_confirmed and column.key == "name")):
            layout.roles["operation"] = column
        elif not has_rivals and column.key.startswith("kernel"):
            layout.by.append(column)
        elif has_rivals or is_confirmed or len({cell.text for cell in column.cells}) == 1:
            layout.parameters.append(column)
        else:
            layout.by.append(column)
            layout.doubts.append(
                f"{column.header} may name rivals, or benchmarks (then leave out its --by)"
            )


def _keys(columns: Iterable[Column], count: int) -> list[tuple[str, ...]]:
    cells = [column.cells for column in columns]
    return [tuple(column[row].text for column in cells) for row in range(count)]


def _place_numbers(layout: Layout, unsure: list[Column]) -> None:
    """One with an unknown name is a parameter only if it is whole, and rows need it to differ."""
    for column in unsure:
        count, rest = len(column.cells), [*layout.by, *layout.parameters, *layout.roles.values()]
        is_needed = len(set(_keys(rest, count))) < len(set(_keys([*rest, column], count)))
        is_constant = len({cell.text for cell in column.cells}) == 1
        has_result = bool(layout.values or layout.further)
        if (
            column.is_whole
            and (is_needed or is_constant)
            and (has_result or column is not unsure[-1])
        ):
            layout.parameters.append(column)
        elif not has_result or not (column.is_whole or is_needed):
            layout.further.append(column)
        else:
            (layout.parameters if is_needed else layout.ignored).append(column)
            layout.doubts.append(f"{column.header} may be a parameter (--parameters) or a result")


def _choose_value(layout: Layout, file: str) -> None:
    """A time is ranked before a rate, and a median before a mean."""
    levels = [column for column in layout.further if column.heading.statistic in _RANKED]
    levels = [c for c in levels if _ASIDES.isdisjoint(c.heading.words)] or levels
    timed = [c for c in levels if c.is_time] or [c for c in levels if c.is_rate]
    if not (candidates := timed or levels or layout.further):
        raise InputError(
            f"{file}: no column looks like a measurement: name one with --value, "
            "or give --format triton if each is a series from Triton's perf_report"
        )
    best = min((c.heading.statistic for c in candidates), key=lambda s: (*_RANKED, s).index(s))
    candidates = [column for column in candidates if column.heading.statistic == best]
    rivals = {column.heading.rival for column in candidates}
    is_wide = (
        len(rivals) == len(candidates)
        and "" not in rivals
        and not layout.by
        and bool(timed or not any(c.unit for c in candidates))
    )
    is_wide = is_wide and all(_PHASES.isdisjoint(c.heading.words) for c in candidates)
    if not is_wide:
        candidates.sort(key=lambda column: column.heading.rival not in _OWN)
    if not candidates[1:] and candidates[0].is_time and candidates[0].heading.rival not in _OWN:
        candidates += [column for column in levels if column.is_rate]
        is_wide = False
    layout.values = candidates if is_wide else candidates[:1]
    layout.further = [column for column in layout.further if column not in layout.values]
    if candidates[1:]:
        how = "rivals, or different things (then give one)" if is_wide else "the one to rank"
        layout.doubts.append(f"{names(candidates)} may {'be' if is_wide else 'each be'} {how}")
    elif not (timed or candidates[0].key == "value"):
        layout.doubts.append(
            f"{candidates[0].header} is no time or rate, so it may not be the result"
        )


def _check_that_rivals_meet(layout: Layout, told: set[int]) -> None:
    """A column that only follows the kernel, as its tile size does, would keep them apart."""
    if not layout.by:
        return
    count = len(layout.by[0].cells)
    rivals, met = _keys(layout.by, count), defaultdict(set)
    operation = [layout.roles["operation"]] if "operation" in layout.roles else []
    for case, rival in zip(_keys([*layout.parameters, *operation], count), rivals, strict=True):
        met[case].add(rival)
    if len(set(rivals)) < 2 or any(len(found) > 1 for found in met.values()):
        return
    following = [
        column
        for column in layout.parameters
        if column.at not in told
        and len(set(_keys([*layout.by, column], count))) == len(set(rivals))
        and len({cell.text for cell in column.cells}) > 1
    ]
    if following:
        layout.parameters = [column for column in layout.parameters if column not in following]
        layout.ignored += following
        layout.doubts.append(
            f"with {names(following)} as parameters (--parameters), no two rivals would meet"
        )
