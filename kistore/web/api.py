"""The read-only JSON API, and its OpenAPI description."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from kistore import __version__
from kistore.arguments import percentage
from kistore.errors import NotFoundError, UsageError
from kistore.manifests.canonical import Json
from kistore.query.attestations import trust_view
from kistore.query.comparison import comparison
from kistore.query.coverage.hardware import hardware
from kistore.query.coverage.models import models
from kistore.query.coverage.records import ledger
from kistore.query.history import history
from kistore.query.rankings import ranking_page
from kistore.query.records import subject_of, view_of
from kistore.query.search.finding import search
from kistore.query.search.language import parse
from kistore.query.search.resolving import resolve
from kistore.query.serving import language as serving_terms
from kistore.query.serving.finding import serving
from kistore.query.snapshot import Snapshot
from kistore.query.timeline.diff import diff
from kistore.query.timeline.selection import Selection
from kistore.query.timeline.trend import trend
from kistore.results.claims import ClaimView
from kistore.results.comparison import Comparison
from kistore.results.coverage import HardwareList, Models, Records
from kistore.results.history import History
from kistore.results.rankings import Ranking
from kistore.results.records import AttestationView, RecordView, RunView, ServingRunView
from kistore.results.search import Resolution, SearchResult
from kistore.results.serialise import camel, to_json
from kistore.results.serving import ServingResult
from kistore.results.timeline import Diff, Trend
from kistore.results.trust import TrustView


@dataclass(frozen=True)
class DiffPage(Diff):
    """The totals count whole lists, and `speedup` is over every row."""

    total: int
    only_before_total: int
    only_after_total: int


@dataclass(frozen=True)
class TrendPage(Trend):
    """`total` counts every benchmark."""

    total: int


R = TypeVar("R", DiffPage, HardwareList, History, Resolution, ServingResult, TrendPage)

_DEFAULT_LIMIT, _MOST = 20, 200
PARAMETERS = {
    "ref": "A digest or its prefix, a comparison key, or a name.",
    "runs": "2 to 8 references, separated by commas.",
    "q": "A query, as on the command line.",
    "name": "A model or a piece of hardware, however it is spelled.",
    "hardware": "Only on this hardware.",
    "objective": "The metric to rank by, such as ttft_ms.p50. Else the Pareto frontier is marked.",
    "constraint": "A bound, such as ttft_ms<=450. May be repeated.",
    "old": "A commit or its prefix, a version, a branch, or an implementation.",
    "new": "The other side: a commit or its prefix, a version, a branch, or an implementation.",
    "project": "Only this project's benchmarks.",
    "branch": "The branch to follow, if not the main one.",
    "metric": "A further measurement, such as memory. May be repeated.",
    "threshold": "The least change that counts, in %: 5 by default.",
    "limit": f"How many to list: {_DEFAULT_LIMIT} by default, at most {_MOST}.",
    "offset": "How many to skip.",
    "runOffset": "How many runs of each group to skip.",
}
_NUMBERS = ("limit", "offset", "runOffset")
_REPEATED, _REQUIRED = ("constraint", "metric"), ("old", "new")
_PAGING = ("limit", "offset")
_SELECTING = ("q", "project", "metric", "threshold", *_PAGING)


class _Asked:
    def __init__(self, query: Mapping[str, list[str]]) -> None:
        self._query = query
        self.limit = min(self.number("limit", _DEFAULT_LIMIT), _MOST)
        self.offset = self.number("offset")
        self.end = self.offset + self.limit
        self.part = slice(self.offset, self.end)

    def text(self, name: str) -> str:
        return self._query.get(name, [""])[0]

    def given(self, name: str) -> str | None:
        return self.text(name) or None

    def texts(self, name: str) -> list[str]:
        return list(filter(None, self._query.get(name, ())))

    def selection(self) -> tuple[Selection, float]:
        """The benchmarks to follow, and the threshold."""
        wanted = Selection(self.text("q"), self.given("project"), self.texts("metric"))
        return wanted, percentage("threshold", self.text("threshold") or 5)

    def number(self, name: str, default: int = 0) -> int:
        if not re.fullmatch("[0-9]{0,9}", text := self.text(name)):
            raise UsageError(f"{name} must be a whole number")
        return int(text) if text else default

    def window(self, result: R, *lists: str) -> R:
        """`result`, with only the asked part of each of these fields."""
        parts = {name: getattr(result, name)[self.part] for name in lists}
        return replace(result, **parts)


def _rank(snapshot: Snapshot, asked: _Asked) -> Ranking:
    runs = slice(start := asked.number("runOffset"), start + asked.limit)
    return ranking_page(snapshot, asked.text("ref") or None, asked.part, runs)


def _resolve(snapshot: Snapshot, asked: _Asked) -> Resolution:
    return asked.window(resolve(snapshot, parse(asked.text("q")), asked.end), "groups")


def _serving(snapshot: Snapshot, asked: _Asked) -> ServingResult:
    query = serving_terms.parse(
        asked.text("q").split(), asked.given("objective"), asked.texts("constraint")
    )
    return asked.window(serving(snapshot, query, asked.end), "cohorts")


def _records(snapshot: Snapshot, asked: _Asked) -> Records:
    return ledger(snapshot, asked.given("ref"), asked.given("hardware")).records(asked.part)


def _diff(snapshot: Snapshot, asked: _Asked) -> DiffPage:
    if not all(map(asked.given, _REQUIRED)):
        raise UsageError("a diff needs both old and new")
    found = diff(snapshot, asked.text("old"), asked.text("new"), *asked.selection())
    whole = DiffPage(
        **vars(found),
        total=len(found.rows),
        only_before_total=len(found.only_before),
        only_after_total=len(found.only_after),
    )
    return asked.window(whole, "rows", "only_before", "only_after")


def _trend(snapshot: Snapshot, asked: _Asked) -> TrendPage:
    wanted, threshold = asked.selection()
    found = trend(snapshot, wanted, asked.given("branch"), threshold)
    return asked.window(TrendPage(**vars(found), total=len(found.benchmarks)), "benchmarks")


class _Route(NamedTuple):
    summary: str
    parameters: tuple[str, ...]
    result: Any
    answer: Callable[[Snapshot, _Asked], Any]


_ROUTES = {
    "show": _Route(
        "Any object, resolved",
        ("ref",),
        RunView | ServingRunView | ClaimView | AttestationView | RecordView,
        lambda snapshot, asked: view_of(snapshot, subject_of(snapshot, asked.text("ref"))),
    ),
    "rank": _Route("Groups, ranked", ("ref", *_NUMBERS), Ranking, _rank),
    "search": _Route(
        "Runs that match words and filters",
        ("q", *_PAGING),
        SearchResult,
        lambda snapshot, asked: search(snapshot, parse(asked.text("q")), asked.limit, asked.offset),
    ),
    "resolve": _Route(
        "The best implementation for a need",
        ("q", *_PAGING),
        Resolution,
        _resolve,
    ),
    "compare": _Route(
        "Runs side by side",
        ("runs",),
        Comparison,
        lambda snapshot, asked: comparison(snapshot, asked.text("runs").replace(",", " ").split()),
    ),
    "history": _Route(
        "A group's runs in time, and its records",
        ("ref", *_PAGING),
        History,
        lambda snapshot, asked: asked.window(
            history(snapshot, asked.text("ref")), "runs", "records"
        ),
    ),
    "serving": _Route(
        "Serving runs by cohort",
        ("q", "objective", "constraint", *_PAGING),
        ServingResult,
        _serving,
    ),
    "hardware": _Route(
        "How much was measured on each piece of hardware",
        ("name", *_PAGING),
        HardwareList,
        lambda snapshot, asked: asked.window(hardware(snapshot, asked.given("name")), "hardware"),
    ),
    "models": _Route(
        "The models; or one's best kernels and servers",
        ("name", *_PAGING),
        Models,
        lambda snapshot, asked: models(snapshot, asked.given("name"), asked.part),
    ),
    "records": _Route("Who holds each record", ("ref", "hardware", *_PAGING), Records, _records),
    "diff": _Route(
        "Two revisions or implementations, benchmark by benchmark",
        (*_REQUIRED, *_SELECTING),
        DiffPage,
        _diff,
    ),
    "trend": _Route(
        "Each benchmark over its revisions, with its steps",
        ("branch", *_SELECTING),
        TrendPage,
        _trend,
    ),
    "trust": _Route(
        "The policy that holds", (), TrustView, lambda snapshot, _: trust_view(snapshot)
    ),
}


def answer(snapshot: Snapshot, name: str, query: Mapping[str, list[str]]) -> Any:
    if name not in _ROUTES:
        raise NotFoundError("there is no such route: see /openapi.json")
    return to_json(_ROUTES[name].answer(snapshot, _Asked(query)))


def description() -> Json:
    from pydantic import TypeAdapter

    paths: Json = {}
    schemas: Json = {}
    for name, route in _ROUTES.items():
        schema = TypeAdapter(route.result).json_schema(ref_template="#/components/schemas/{model}")
        for title, inner in schema.pop("$defs", {}).items():
            schemas[title] = _in_camel_case(inner)
        operation = {
            "operationId": name,
            "summary": route.summary,
            "parameters": list(map(_parameter, route.parameters)),
            "responses": _responses(route.summary, _in_camel_case(schema)),
        }
        paths[f"/api/{name}"] = {"get": operation}
    about = {"title": "kistore", "version": __version__}
    return {"openapi": "3.1.0", "info": about, "paths": paths, "components": {"schemas": schemas}}


def _parameter(name: str) -> Json:
    schema: Json = {"type": "integer", "minimum": 0} if name in _NUMBERS else {"type": "string"}
    return {
        "name": name,
        "in": "query",
        "description": PARAMETERS[name],
        "required": name in _REQUIRED,
        "schema": {"type": "array", "items": schema} if name in _REPEATED else schema,
    }


def _responses(summary: str, schema: Json) -> Json:
    failure = {"type": "object", "properties": {"error": {"type": "string"}}}
    return {
        code: {"description": meaning, "content": {"application/json": {"schema": body}}}
        for code, meaning, body in (
            ("200", summary, schema),
            ("400", "The request is not understood", failure),
            ("404", "Not found, or ambiguous", failure),
        )
    }


def _in_camel_case(schema: Json) -> Json:
    if "properties" not in schema:
        return schema
    properties = {camel(name): inner for name, inner in schema["properties"].items()}
    return schema | {"properties": properties, "required": list(properties)}
