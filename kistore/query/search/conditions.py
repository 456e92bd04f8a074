"""The runs that meet one term. Users' text is only ever a bound value."""

import operator
import re
from typing import Any

from pyroaring import BitMap

from kistore.manifests.instants import moment, spell
from kistore.manifests.spellings import dtype_named, is_dtype, pieces
from kistore.query.judge import Judge
from kistore.query.runs import run_row
from kistore.query.search import facets
from kistore.query.search.language import AXIS, Term
from kistore.query.search.postings import Postings
from kistore.trust import evidence

RELATIONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MODEL_NUMBER = re.compile(r"[a-z][0-9]{2,4}")


def meeting(judge: Judge, index: Postings, term: Term) -> BitMap:
    value = term.value
    match term.field:
        case "status" if value == "failed":
            return index.all - index.having("status", "passed")
        case "status" | "source":
            return index.having(term.field, value)
        case "shape":
            return index.having("shape", facets.shape_text(value))
        case "axis":
            test = f"term {term.relation} ?"
            return BitMap().union(*(index.where(field, test, value) for field in fields_of(term)))
        case "date":
            start, end = (
                time and index.since(moment(spell(time, "microseconds"))) for time in value
            )
            return (index.all if start is None else start) - (end or BitMap())
        case "trust":
            return _trusted(judge, index, value)
        case "installable":
            found = index.having(*facets.INSTALLABLE)
            return found if value else index.all - found
        case "word":
            return _named(judge, index, value)
    return index.having(
        term.field, *(known for known in index.terms(term.field) if fits(term, known))
    )


def fields_of(term: Term) -> list[str]:
    """The facets that a term is about. Sources differ on whether it is batch or batch_size."""
    return [f"axis {term.axis}", f"axis {term.axis}_size"] if term.field == AXIS else [term.field]


def known_values(index: Postings, term: Term) -> list[Any]:
    return sorted({value for field in fields_of(term) for value in index.terms(field)})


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


def _named(judge: Judge, index: Postings, word: str) -> BitMap:
    # B200 is not GB200, nor float16 bfloat16. Such a word holds no wildcard.
    found = index.naming(word, is_whole=is_dtype(word) or bool(_MODEL_NUMBER.fullmatch(word)))
    if is_dtype(word):
        found |= meeting(judge, index, Term(word, "dtype", dtype_named(word)))
    return found


def _trusted(judge: Judge, index: Postings, level: int) -> BitMap:
    if level == evidence.REPORTED:
        return index.all
    snapshot = judge.snapshot
    subjects = snapshot.column("SELECT DISTINCT subject FROM signed WHERE type = 'reproduced'")
    confirmed = BitMap(
        index.position(run)
        for run in filter(None, (run_row(snapshot, subject) for subject in subjects))
        if (evidence.confirmed_level(judge.confirmations(run)) or 0) >= level
    )
    if level > evidence.REPRODUCIBLE:
        return confirmed
    needs = (facets.HAS_RAW_DATA, facets.HAS_ITS_SETTING, facets.NAMES_ITS_SOURCE)
    return confirmed | index.all.intersection(*(index.having(*need) for need in needs))
