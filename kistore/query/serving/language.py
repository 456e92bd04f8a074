"""The text of a serving query, parsed."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from kistore.errors import UsageError, suggestion
from kistore.manifests.spellings import dtype_named
from kistore.query.search.filters import filter_named
from kistore.query.tokens import tokens
from kistore.ranking.serving import Constraint, Goal

FILTERS = (
    "model",
    "gpu",
    "gpus",
    "nodes",
    "scenario",
    "workload",
    "stack",
    "dtype",
    "quantization",
    "harness",
    "quality",
    "source",
    "status",
)
STATUSES = ("valid", "invalid", "incomplete_evidence")

_SPACED_OPERATOR = re.compile(r'("[^"]*")|(?<!\s)\s*([<>]=?)\s*')
_GOAL = re.compile(r"([a-z][a-z0-9_-]*)(?:[.:·]([a-z][a-z0-9_.-]*))?")
_CONSTRAINT = re.compile(r"([^<>=]*)([<>]=?)(.*)")
_COMPARES = re.compile(r"[\w.:·-]+[<>=]")


@dataclass
class ServingQuery:
    words: list[str] = field(default_factory=list)
    filters: dict[str, list[str]] = field(default_factory=dict)
    constraints: list[Constraint] = field(default_factory=list)
    objective: Goal | None = None


def parse(
    terms: Sequence[str], objective: str | None = None, constraints: Sequence[str] = ()
) -> ServingQuery:
    query = ServingQuery()
    text = _SPACED_OPERATOR.sub(lambda found: found[1] or found[2], " ".join(terms))
    for token in tokens(text):
        if _COMPARES.match(token.text):
            query.constraints.append(_constraint(token.text))
        elif token.sign == ":" and not any(map(str.isdigit, token.name)):  # Not sha256:
            _add_filter(query, filter_named(token.name), token.value)
        else:
            query.words.append(token.text if token.name else token.value)
    query.constraints += map(_constraint, constraints)
    if objective is not None:
        query.objective = _goal(objective)
    return query


def _add_filter(query: ServingQuery, name: str, value: str) -> None:
    if name not in (*FILTERS, "objective"):
        hint = suggestion(name, FILTERS) or f"; the filters are {', '.join(FILTERS)}"
        raise UsageError(f'"{name}:" is not a serving filter{hint}')
    if not value:
        raise UsageError(f'"{name}:" needs a value')
    if name in ("gpus", "nodes") and not value.isdecimal():
        raise UsageError(f'"{name}:" takes a whole number, not "{value}"')
    if name == "status" and value.lower() not in STATUSES:
        raise UsageError(f'"status:" takes {", ".join(STATUSES)}; not "{value}"')
    if name == "objective":
        query.objective = _goal(value)
    else:
        query.filters.setdefault(name, []).append(dtype_named(value) if name == "dtype" else value)


def _goal(text: str) -> Goal:
    if (found := _GOAL.fullmatch(text.strip().lower())) is None:
        raise UsageError(f'"{text}" is not a metric: write it as ttft_ms or ttft_ms.p50')
    return Goal(found[1], found[2])


def _constraint(text: str) -> Constraint:
    found = _CONSTRAINT.fullmatch(text)
    try:
        bound = float(found[3]) if found else math.nan
    except ValueError:
        bound = math.nan
    if found is None or not math.isfinite(bound):
        raise UsageError(
            f'"{text}" is not a constraint: write a metric, one of <= < >= >, and a plain number, '
            "as in 'ttft_ms<=450' or 'ttft_ms.p50<=200'"
        )
    goal = _goal(found[1])
    if goal.metric in FILTERS:
        raise UsageError(f'"{goal.metric}" is a filter, not a metric: write {goal.metric}:VALUE')
    return Constraint(goal, found[2], bound)
