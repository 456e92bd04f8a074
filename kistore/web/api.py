"""The read-only JSON API, and its OpenAPI description."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from kistore import __version__
from kistore.errors import NotFoundError, UsageError
from kistore.manifests.canonical import Json
from kistore.query.attestations import trust_view
from kistore.query.comparison import comparison
from kistore.query.history import history
from kistore.query.rankings import ranking_page
from kistore.query.records import subject_of, view_of
from kistore.query.search.finding import search
from kistore.query.search.language import parse
from kistore.query.search.resolving import resolve
from kistore.query.serving import language as serving_terms
from kistore.query.serving.finding import serving
from kistore.query.snapshot import Snapshot
from kistore.results.claims import ClaimView
from kistore.results.comparison import Comparison
from kistore.results.history import History
from kistore.results.rankings import Ranking
from kistore.results.records import RecordView, RunView, ServingRunView
from kistore.results.search import Resolution, SearchResult
from kistore.results.serialise import camel, to_json
from kistore.results.serving import ServingResult
from kistore.results.trust import TrustView

R = TypeVar("R", History, Resolution, ServingResult)

_DEFAULT_LIMIT, _MOST = 20, 200
_PARAMETERS = {
    "ref": "A digest or its prefix, a comparison key, or a name.",
    "runs": "2 to 8 references, separated by commas.",
    "q": "A query, as on the command line.",
    "limit": f"How many to list: {_DEFAULT_LIMIT} by default, at most {_MOST}.",
    "offset": "How many to skip.",
    "runOffset": "How many runs of each group to skip.",
}
_NUMBERS = ("limit", "offset", "runOffset")


class _Asked:
    def __init__(self, query: Mapping[str, list[str]]) -> None:
        self._query = query
        self.limit = min(self.number("limit", _DEFAULT_LIMIT), _MOST)
        self.offset = self.number("offset")
        self.end = self.offset + self.limit

    def text(self, name: str) -> str:
        return self._query.get(name, [""])[0]

    def number(self, name: str, default: int = 0) -> int:
        if not re.fullmatch("[0-9]{0,9}", text := self.text(name)):
            raise UsageError(f"{name} must be a whole number")
        return int(text) if text else default

    def window(self, result: R, *lists: str) -> R:
        """`result`, with only the asked part of each of these fields."""
        parts = {name: getattr(result, name)[self.offset : self.end] for name in lists}
        return replace(result, **parts)


def _rank(snapshot: Snapshot, asked: _Asked) -> Ranking:
    runs = slice(start := asked.number("runOffset"), start + asked.limit)
    return ranking_page(snapshot, asked.text("ref") or None, slice(asked.offset, asked.end), runs)


def _resolve(snapshot: Snapshot, asked: _Asked) -> Resolution:
    return asked.window(resolve(snapshot, parse(asked.text("q")), asked.end), "groups")


def _serving(snapshot: Snapshot, asked: _Asked) -> ServingResult:
    query = serving_terms.parse(asked.text("q").split(), None, [])
    return asked.window(serving(snapshot, query, asked.end), "cohorts")


class _Route(NamedTuple):
    summary: str
    parameters: tuple[str, ...]
    result: Any
    answer: Callable[[Snapshot, _Asked], Any]


_ROUTES = {
    "show": _Route(
        "Any object, resolved",
        ("ref",),
        RunView | ServingRunView | ClaimView | RecordView,
        lambda snapshot, asked: view_of(snapshot, subject_of(snapshot, asked.text("ref"))),
    ),
    "rank": _Route("Groups, ranked", ("ref", *_NUMBERS), Ranking, _rank),
    "search": _Route(
        "Runs that match words and filters",
        ("q", "limit", "offset"),
        SearchResult,
        lambda snapshot, asked: search(snapshot, parse(asked.text("q")), asked.limit, asked.offset),
    ),
    "resolve": _Route(
        "The best implementation for a need",
        ("q", "limit", "offset"),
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
        ("ref", "limit", "offset"),
        History,
        lambda snapshot, asked: asked.window(
            history(snapshot, asked.text("ref")), "runs", "records"
        ),
    ),
    "serving": _Route(
        "Serving runs by cohort",
        ("q", "limit", "offset"),
        ServingResult,
        _serving,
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
    schema = {"type": "integer", "minimum": 0} if name in _NUMBERS else {"type": "string"}
    return {"name": name, "in": "query", "description": _PARAMETERS[name], "schema": schema}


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
