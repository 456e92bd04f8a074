"""A term as SQL on a group `g` and a run `r`. Users' text is only ever a bound value."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson

from kistore.manifests import kinds
from kistore.manifests.instants import moment, spell
from kistore.manifests.spellings import dtype_named, is_dtype, pieces
from kistore.query.judge import Judge
from kistore.query.runs import run_row
from kistore.query.search.facets import shape_text
from kistore.query.search.language import AXIS, WORD, Term
from kistore.query.snapshot import Snapshot
from kistore.trust import evidence

RELATIONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_IMPLEMENTATION = "r.implementation"
_COLUMNS = {
    kinds.OPERATION: "g.operation",
    kinds.WORKLOAD: "g.workload",
    kinds.SUITE: "g.workload",
    kinds.PROTOCOL: "g.protocol",
    kinds.ENVIRONMENT: "g.environment",
    kinds.IMPLEMENTATION: _IMPLEMENTATION,
}
_LISTED = "IN (SELECT value FROM json_each(?))"
_LABELLED = "EXISTS (SELECT 1 FROM run_labels l WHERE l.grp = g.id AND {})"
_MODEL_NUMBER = re.compile(r"[a-z][0-9]{2,4}")


class Sql(NamedTuple):
    text: str
    values: tuple[Any, ...] = ()


class Condition(NamedTuple):
    """`groups` rules whole groups out; `runs` decides within those that are left."""

    groups: Sql = Sql("1")
    runs: Sql = Sql("1")


def any_of(choices: Iterable[Sql]) -> Sql:
    return _combined(" OR ", list(choices), "0")


def all_of(needs: Iterable[Sql]) -> Sql:
    return _combined(" AND ", list(needs), "1")


def _combined(word: str, items: list[Sql], empty: str) -> Sql:
    text = word.join(item.text for item in items) or empty
    return Sql(f"({text})", tuple(value for item in items for value in item.values))


def _among(column: str, items: Iterable[Any]) -> Sql:
    return Sql(f"{column} {_LISTED}", (orjson.dumps(list(items)).decode(),))


def condition(judge: Judge, term: Term) -> Condition:
    snapshot, value = judge.snapshot, term.value
    match term.field:
        case "status":
            test = ("r.status != ?", "passed") if value == "failed" else ("r.status = ?", value)
            return Condition(runs=Sql(test[0], test[1:]))
        case "date":
            bounds = zip(("r.moment >= ?", "r.moment < ?"), value, strict=True)
            tests = [Sql(text, (moment(spell(t, "microseconds")),)) for text, t in bounds if t]
            return Condition(runs=all_of(tests))
        case "source":
            labelled = _run_label(Sql("instr(l.sources, ?)", (f" {value} ",))).runs
            return Condition(runs=any_of([Sql("r.source = ?", (value,)), labelled]))
        case "trust":
            return _trust(judge, value)
        case "installable":
            found = _through_parts(snapshot, Sql("field = 'installable'"))
            return found if value else Condition(runs=Sql(f"NOT {found.runs.text}", found.runs[1]))
        case "word":
            return _word(snapshot, value)
    return _through_parts(snapshot, facet_test(snapshot, term))


def of_field(term: Term) -> Sql:
    """The facets that a term is about. Sources differ on whether it is batch or batch_size."""
    if term.field == AXIS:
        return Sql("field IN (?, ?)", (f"axis {term.axis}", f"axis {term.axis}_size"))
    return Sql("field = ?", (term.field,))


def known_values(snapshot: Snapshot, term: Term) -> list[Any]:
    text, values = of_field(term)
    return snapshot.column(f"SELECT DISTINCT term FROM facets WHERE {text} ORDER BY 1", *values)


def facet_test(snapshot: Snapshot, term: Term) -> Sql:
    field = of_field(term)
    if term.field == AXIS:
        return all_of([field, Sql(f"term {term.relation} ?", (term.value,))])
    if term.field == "shape":
        return all_of([field, Sql("term = ?", (shape_text(term.value),))])
    fitting = (known for known in known_values(snapshot, term) if fits(term, known))
    return all_of([field, _among("term", fitting)])


def fits(term: Term, known: str) -> bool:
    wanted = term.value
    match term.field:
        case "gpu" | "model":
            return bool(wanted) and f" {' '.join(wanted)} " in f" {' '.join(pieces(known))} "
        case "cuda":
            version = [int(number) for number in re.findall(r"[0-9]+", known)]
            padded = (*version, *[0] * len(wanted))[: len(wanted)]
            return bool(version) and bool(RELATIONS[term.relation](padded, wanted))
        case "dtype":
            return f"{known}_".startswith(f"{wanted}_")
        case "license":
            return f"{known}-".startswith(f"{wanted}-")
        case "arch":
            return known in (wanted, f"{wanted}a")
    return bool(known == wanted)


def _through_parts(snapshot: Snapshot, test: Sql, own: Condition | None = None) -> Condition:
    """The runs that have a part with such a facet, or that meet `own`."""
    found: dict[str, list[str]] = defaultdict(list)
    query = f"SELECT digest, kind FROM facets WHERE {test.text}"
    for digest, kind in snapshot.db.execute(query, test.values):
        # A part that is labelled but not stored could be of any kind.
        for column in [_COLUMNS[kind]] if kind else _COLUMNS.values():
            found[column].append(digest)
    whole = [_among(column, found[column]) for column in found if column != _IMPLEMENTATION]
    some = [own] if own else []
    if implementations := found.get(_IMPLEMENTATION):
        runs = _among(_IMPLEMENTATION, implementations)
        holding = Sql(f"g.id IN (SELECT grp FROM runs r WHERE {runs.text})", runs.values)
        # The plus keeps SQLite from probing the index once per group and implementation.
        some.insert(0, Condition(holding, Sql(f"+{runs.text}", runs.values)))
    groups = any_of([*whole, *(one.groups for one in some)])
    if whole and not some:
        return Condition(groups)
    return Condition(groups, any_of([*whole, *(one.runs for one in some)]))


def _run_label(test: Sql) -> Condition:
    return Condition(
        Sql(_LABELLED.format(test.text), test.values),
        Sql(_LABELLED.format(f"l.id = r.id AND {test.text}"), test.values),
    )


def _word(snapshot: Snapshot, word: str) -> Condition:
    def holds(column: str) -> Sql:
        anywhere = Sql(f"instr({column}, ?)", (word,))
        if not (is_dtype(word) or _MODEL_NUMBER.fullmatch(word)):
            return anywhere
        # B200 is not GB200, nor float16 bfloat16. Such a word holds no wildcard.
        return all_of([anywhere, Sql(f"{column} GLOB ?", (f"*[^a-z0-9]{word}[^0-9]*",))])

    tests = [all_of([Sql("field = ?", (WORD,)), holds("term")])]
    if is_dtype(word):
        tests.append(facet_test(snapshot, Term(word, "dtype", dtype_named(word))))
    return _through_parts(snapshot, any_of(tests), _run_label(holds("l.text")))


def _trust(judge: Judge, level: int) -> Condition:
    if level == evidence.REPORTED:
        return Condition()
    snapshot = judge.snapshot
    subjects = snapshot.column("SELECT DISTINCT subject FROM signed WHERE type = 'reproduced'")
    confirmed = [
        run
        for run in filter(None, (run_row(snapshot, subject) for subject in subjects))
        if (evidence.confirmed_level(judge.confirmations(run)) or 0) >= level
    ]
    by_rerun = _among("+r.id", (run.id for run in confirmed))
    if level > evidence.REPRODUCIBLE:
        return Condition(_among("g.id", (run.grp for run in confirmed)), by_rerun)
    needs = [Sql("r.raw"), _through_parts(snapshot, Sql("field = 'names its source'")).runs]
    needs += [
        Sql(f"EXISTS (SELECT 1 FROM objects WHERE digest = g.{part} AND sound)")
        for part in ("workload", "protocol", "environment")
    ]
    return Condition(runs=any_of([by_rerun, all_of(needs)]))
