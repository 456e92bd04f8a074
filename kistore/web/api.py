"""The read-only JSON API, and its OpenAPI description."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from kistore import __version__
from kistore.errors import NotFoundError, UsageError
from kistore.manifests.canonical import Json
from kistore.query import serving_terms
from kistore.query.comparison import comparison
from kistore.query.history import history
from kistore.query.judge import Judge
from kistore.query.rankings import group_target, group_view, groups_of
from kistore.query.records import subject_of, view_of
from kistore.query.search.finding import search
from kistore.query.search.language import parse
from kistore.query.search.resolving import resolve
from kistore.query.serving import serving
from kistore.query.standings import Standings
from kistore.query.testimony import trust_view
from kistore.views.claims import ClaimView
from kistore.views.comparison import Comparison
from kistore.views.history import History
from kistore.views.rankings import Ranking
from kistore.views.records import RecordView, RunView, ServingRunView
from kistore.views.search import Resolution, SearchResult
from kistore.views.serialise import camel, to_json
from kistore.views.serving import ServingResult
from kistore.views.trust import TrustView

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


def _rank(judge: Judge, asked: _Asked) -> Ranking:
    target = group_target(judge.snapshot, asked.text("ref") or None)
    total, rows = groups_of(judge.snapshot, target, asked.end)
    runs = slice(start := asked.number("runOffset"), start + asked.limit)
    groups = (group_view(Standings(judge, row), runs.stop) for row in rows[asked.offset :])
    return Ranking(
        total, [replace(g, runs=g.runs[runs], excluded=g.excluded[runs]) for g in groups]
    )


def _windowed(result: Any, asked: _Asked, *lists: str) -> Any:
    return replace(
        result, **{name: getattr(result, name)[asked.offset : asked.end] for name in lists}
    )


class _Route(NamedTuple):
    summary: str
    parameters: tuple[str, ...]
    result: Any
    answer: Callable[[Judge, _Asked], Any]


_ROUTES = {
    "show": _Route(
        "Any object, resolved",
        ("ref",),
        RunView | ServingRunView | ClaimView | RecordView,
        lambda judge, asked: view_of(judge, subject_of(judge, asked.text("ref"))),
    ),
    "rank": _Route("Groups, ranked", ("ref", *_NUMBERS), Ranking, _rank),
    "search": _Route(
        "Runs that match words and filters",
        ("q", "limit", "offset"),
        SearchResult,
        lambda judge, asked: search(judge, parse(asked.text("q")), asked.limit, asked.offset),
    ),
    "resolve": _Route(
        "The best implementation for a need",
        ("q", "limit", "offset"),
        Resolution,
        lambda judge, a: _windowed(resolve(judge, parse(a.text("q")), a.end), a, "groups"),
    ),
    "compare": _Route(
        "Runs side by side",
        ("runs",),
        Comparison,
        lambda judge, asked: comparison(judge, asked.text("runs").replace(",", " ").split()),
    ),
    "history": _Route(
        "A group's runs in time, and its records",
        ("ref", "limit", "offset"),
        History,
        lambda judge, a: _windowed(history(judge, a.text("ref")), a, "runs", "records"),
    ),
    "serving": _Route(
        "Serving runs by cohort",
        ("q", "limit", "offset"),
        ServingResult,
        lambda judge, a: _windowed(
            serving(judge, serving_terms.parse(a.text("q").split(), None, []), a.end), a, "cohorts"
        ),
    ),
    "trust": _Route("The policy that holds", (), TrustView, lambda judge, _: trust_view(judge)),
}


def answer(judge: Judge, name: str, query: Mapping[str, list[str]]) -> Any:
    if name not in _ROUTES:
        raise NotFoundError("there is no such route: see /openapi.json")
    return to_json(_ROUTES[name].answer(judge, _Asked(query)))


def description() -> Json:
    from pydantic import TypeAdapter

    paths: Json = {}
    schemas: Json = {}
    for name, route in _ROUTES.items():
        schema = TypeAdapter(route.result).json_schema(ref_template="#/components/schemas/{model}")
        schemas |= {
            title: _in_camel_case(inner) for title, inner in schema.pop("$defs", {}).items()
        }
        parameters = [
            {
                "name": parameter,
                "in": "query",
                "description": _PARAMETERS[parameter],
                "schema": {"type": "integer", "minimum": 0}
                if parameter in _NUMBERS
                else {"type": "string"},
            }
            for parameter in route.parameters
        ]
        failure = {"type": "object", "properties": {"error": {"type": "string"}}}
        responses = {
            code: {"description": meaning, "content": {"application/json": {"schema": body}}}
            for code, meaning, body in (
                ("200", route.summary, _in_camel_case(schema)),
                ("400", "The request is not understood", failure),
                ("404", "Not found, or ambiguous", failure),
            )
        }
        operation = {"operationId": name, "summary": route.summary, "parameters": parameters}
        paths[f"/api/{name}"] = {"get": operation | {"responses": responses}}
    about = {"title": "kistore", "version": __version__}
    return {"openapi": "3.1.0", "info": about, "paths": paths, "components": {"schemas": schemas}}


def _in_camel_case(schema: Json) -> Json:
    if "properties" not in schema:
        return schema
    properties = {camel(name): inner for name, inner in schema["properties"].items()}
    return schema | {"properties": properties, "required": list(properties)}
