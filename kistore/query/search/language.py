"""A query's text as terms. Nothing here looks at a store."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from kistore.errors import UsageError, suggestion
from kistore.manifests import spellings
from kistore.trust.evidence import LEVELS

WORD, AXIS = "word", "axis"
STATUSES = [*spellings.STATUSES, "failed"]

_MOST_TERMS = 64
_HEAD = r"([A-Za-z][A-Za-z0-9_]*)(>=|<=|!=|==|[:=<>])"
_TOKEN = re.compile(
    rf'(?:{_HEAD})?"((?:[^"]|"")+)"(?!\S)|{_HEAD}(\[[\d, ]*\](?!\S)|(?![:/=<>])\S*)|\S+'
)
_TIME = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)(T.+)?)?)?")


class Term(NamedTuple):
    """`text` is the term as it was typed; `axis` is the name in an axis term."""

    text: str
    field: str
    value: Any
    relation: str = "="
    axis: str = ""


def parse(query: str) -> list[Term]:
    text = query.encode(errors="surrogatepass").decode(errors="replace")
    terms = [_term(found) for found in _TOKEN.finditer(text)]
    if len(terms) > _MOST_TERMS:
        raise UsageError(f"a query has at most {_MOST_TERMS} terms")
    return terms


def joined(arguments: Iterable[str]) -> str:
    """Shell words as a query. One with spaces is one term, unless it is a whole query itself."""
    return " ".join(map(_kept_whole, arguments))


def _kept_whole(argument: str) -> str:
    tokens = list(_TOKEN.finditer(argument))
    if len(tokens) < 2 or any(map(_is_filter, tokens[1:])):
        return argument
    head = f"{tokens[0][4]}{tokens[0][5]}" if _is_filter(tokens[0]) else ""
    if head and _field(tokens[0][4]) not in ("gpu", "license", "project", "model"):
        return argument
    return '{}"{}"'.format(head, argument.strip().removeprefix(head).replace('"', '""'))


def _is_filter(found: re.Match[str]) -> bool:
    name = found[1] or found[4]
    return bool(name) and (_field(name) in _READERS or _is_integer(found[6] or ""))


def _field(name: str) -> str:
    return _OTHER_NAMES.get(name.lower(), name.lower())


def _is_integer(text: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,18}", text))


def _term(found: re.Match[str]) -> Term:
    text, name = found[0], found[1] or found[4]
    value = found[3].replace('""', '"') if found[3] else found[6]
    if not name:
        if text.lower() == "installable":
            return Term(text, "installable", True)
        return Term(text, WORD, spellings.folded(value or text))
    sign = found[2] or found[5]
    relation = "=" if sign in (":", "==") else sign
    if sign != ":" and _is_integer(value) and name.lower() not in ("cuda", "date", "gpu"):
        return Term(text, AXIS, int(value), relation, name.lower())
    if _field(name) in _READERS:
        return _filter(text, _field(name), relation, value)
    if not value[:1].isalnum() and not value.startswith("["):
        return Term(text, WORD, spellings.folded(text))
    raise UsageError(f"{_mistake(name, sign, value)}\nTo search for it as text: '\"{text}\"'")


def _mistake(name: str, sign: str, value: str) -> str:
    if sign != ":":
        return f"an axis is compared with a whole number, as in {name}{sign}4096"
    hint = suggestion(name, [*_READERS, *_OTHER_NAMES])
    if not hint and _is_integer(value):
        hint = f"; for an axis, write {name}={value}"
    return f'there is no filter "{name}"{hint}\nFilters: {", ".join(_READERS)}'


def _filter(text: str, field: str, relation: str, value: str) -> Term:
    reader, example = _READERS[field]
    relations = {"cuda": ("<", "<=", ">", ">="), "date": ("<", "<=", ">", ">="), "trust": (">=",)}
    try:
        if not value.strip() or relation not in ("=", *relations.get(field, ())):
            raise ValueError
        read = reader(value)
    except (ValueError, OverflowError):
        choices = {"trust": LEVELS, "status": STATUSES}.get(field, ())
        hint = suggestion(value, choices) or f"; write it as in {field}:{example}"
        listed = f"\nOne of: {', '.join(choices)}" if choices else ""
        raise UsageError(f'"{text}" is not understood{hint}{listed}') from None
    if field not in ("date", "since", "after", "until", "before"):
        return Term(text, field, read, relation)
    start, end = read
    spans = {
        ("=", "date"): (start, end),
        (">=", "since"): (start, None),
        (">", "after"): (end, None),
        ("<=", "until"): (None, end),
        ("<", "before"): (None, start),
    }
    key = relation if field == "date" else field
    return Term(text, "date", next(span for keys, span in spans.items() if key in keys))


def _period(text: str) -> tuple[datetime, datetime]:
    """The start of a year, month, day or instant in UTC, and the start of the next."""
    if not (found := _TIME.fullmatch(text.upper())):
        raise ValueError
    if found[4]:
        time = datetime.fromisoformat(found[0])
        start = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        return start, start + timedelta(microseconds=1)
    start = datetime(int(found[1]), int(found[2] or 1), int(found[3] or 1), tzinfo=UTC)
    later = start + timedelta(days=1 if found[3] else 31 if found[2] else 366)
    return start, later if found[3] else later.replace(day=1)


def _range(text: str) -> tuple[datetime | None, datetime | None]:
    first, dots, last = text.partition("..")
    if not dots:
        return _period(text)
    start, end = _period(first)[0] if first else None, _period(last)[1] if last else None
    if start == end or (start and end and start > end):
        raise ValueError
    return start, end


def _shape(text: str) -> tuple[int, ...]:
    sizes = [size.strip() for size in re.split("[,x×]", text.strip("[]()"))]
    if not all(map(_is_integer, sizes)):
        raise ValueError
    return tuple(map(int, sizes))


def _version(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(".")))


def _truth(text: str) -> bool:
    return ["false", "true", "no", "yes", "0", "1"].index(text.lower()) % 2 == 1


def _status(text: str) -> str:
    return STATUSES[STATUSES.index(text.lower().replace("-", "_"))]


_READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "gpu": (spellings.pieces, "H100"),
    "arch": (spellings.architecture_named, "sm_90"),
    "dtype": (spellings.dtype_named, "bf16"),
    "shape": (_shape, "[2048,4096]"),
    "layout": (spellings.squeezed, "row_major"),
    "family": (spellings.squeezed, "rmsnorm"),
    "model": (spellings.pieces, "llama-3.1-8b"),
    "framework": (spellings.software_named, "pytorch"),
    "language": (spellings.software_named, "triton"),
    "cuda": (_version, "12.4"),
    "project": (spellings.squeezed, "flashinfer"),
    "license": (spellings.folded, "permissive"),
    "installable": (_truth, "true"),
    "source": (str.lower, "kernelbench"),
    "status": (_status, "passed"),
    "trust": (lambda text: LEVELS.index(text.lower()), "verified"),
    "date": (_range, "2026-01-01..2026-06-30"),
    "since": (_period, "2026-08-01"),
    "until": (_period, "2026-08-01"),
    "after": (_period, "2026-08-01"),
    "before": (_period, "2026-08-01"),
}
_OTHER_NAMES = {
    "hardware": "gpu",
    "cpu": "gpu",
    "architecture": "arch",
    "lang": "language",
    "licence": "license",
    "evidence": "trust",
}
