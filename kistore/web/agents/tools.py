"""Each tool: what an agent is told of it, its arguments, and the Store's method that answers."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from kistore.errors import InputError, UsageError, suggestion
from kistore.formats.batch import Batch
from kistore.formats.documents import documents
from kistore.formats.inputs import Input
from kistore.formats.readers.manifests import read_document
from kistore.manifests.canonical import Json
from kistore.manifests.schema_error import quoted
from kistore.query.search.filters import FILTERS
from kistore.query.serving.language import FILTERS as SERVING_FILTERS
from kistore.results.serialise import to_json
from kistore.results.writes import ObjectId
from kistore.web.agents.arguments import checked_arguments, schema_of
from kistore.web.agents.paging import Lists, Window, location_of, page_of, written

if TYPE_CHECKING:
    from kistore.store import Store

Warn = Callable[[str], None]

_MOST_ITEMS = 200
# A ranking has one limit for its groups and their runs, and no more runs than this fit a page.
_RUNS_OF_A_PAGE = 50
_PAGING = ("limit", "offset", "part")
_SELECTING = ("query", "project", "metrics", "threshold", "checkout")
# What a method takes only by position.
_STARRED = {"compare": ("refs",), "serving": ("query",)}

_FILTERS = " ".join(f"{name}:{one.example}" for name, one in FILTERS.items() if one.example)


class Tool(NamedTuple):
    """The `arguments` are those of the method of its name, of which the first few are `required`.

    `limit` is the most items that a page has unless a call says otherwise.
    """

    description: str
    arguments: tuple[str, ...]
    required: int = 0
    lists: Lists = Lists()
    limit: int = 50

    @property
    def schema(self) -> Json:
        return schema_of((*self.arguments, *_PAGING), self.arguments[: self.required])


TOOLS = {
    "search": Tool(
        "Find kernel runs and serving cohorts by plain words and filters, as in `fastest rmsnorm "
        "on B200 hidden=4096`. Start here. `answers` has the best implementation for each "
        "operation, `runs` every match, and `hints` the terms that match nothing. An axis is "
        f"NAME=N or NAME>=N. The filters, by example: {_FILTERS}",
        ("query", "at"),
        lists=Lists(("runs",), {"runs": "total", "cohorts": "total"}),
        limit=20,
    ),
    "resolve": Tool(
        "The best implementation for a need, as in `rmsnorm gpu:B200 shape:2048x4096`, with its "
        "licence, its code and how to install it. The query is as for search. If `exact` is false, "
        "these are only the nearest workloads, and `differences` says how they differ.",
        ("query", "at"),
        required=1,
        lists=Lists(
            ("groups", "answers"), {"groups": "total", "answers": None, "cohorts": "total"}
        ),
        limit=5,
    ),
    "show": Tool(
        "One object in full: its manifest, parts, sources and attestations, and for a run its "
        "measurement, rank and evidence. Follow any digest in another answer with this.",
        ("ref", "at"),
        required=1,
    ),
    "rank": Tool(
        "Groups of comparable runs, each best first: those of a run, comparison key, workload, "
        "operation or implementation, or with no ref all. `vsBest` and `vsBaseline` are how many "
        "times better a run is. Runs whose intervals overlap share a rank.",
        ("ref", "by", "checkout", "at"),
        lists=Lists(
            ("groups", "summary"), {"groups": "total", "runs": "size", "excluded": "excludedCount"}
        ),
    ),
    "compare": Tool(
        "2 to 8 runs side by side: how many times better each is than the first (`ratio`), or the "
        "fields that keep them from being comparable.",
        ("refs", "at"),
        required=1,
        lists=Lists(("differences",)),
    ),
    "diff": Tool(
        "Two revisions or two implementations, benchmark by benchmark, each with a verdict. "
        "`change` is the fraction by which it got worse; `speedup` is the geometric mean over all "
        "rows, above 1 where new is better. The query takes search's words and filters.",
        ("old", "new", *_SELECTING, "at"),
        required=2,
        lists=Lists(("rows", "onlyBefore", "onlyAfter")),
    ),
    "trend": Tool(
        "When did it get slower or faster? Each benchmark over its revisions, worst news first, "
        "with the commits at which it changed (`steps`; `change` is the fraction by which it got "
        "worse). Where `points` are cut, the newest are kept. The query takes search's words and "
        "filters.",
        (*_SELECTING, "branch", "at"),
        lists=Lists(("benchmarks",)),
    ),
    "serving": Tool(
        "Runs of LLM servers, in cohorts of comparable ones, ranked by an objective under "
        "constraints. The query takes words, a cohort key or a run, as in `model:llama2-70b "
        f"gpu:H200`. Its filters are {', '.join(SERVING_FILTERS)}.",
        ("query", "objective", "constraints", "at"),
        lists=Lists(("cohorts", "unplaced"), {"cohorts": "total"}),
    ),
    "hardware": Tool(
        "The GPUs and CPUs in the store, and how much was measured on each. Use it to learn what "
        "the store covers.",
        ("name", "at"),
        lists=Lists(("hardware",)),
    ),
    "models": Tool(
        "The models in the store; or, with a name, that model's best kernel for each operation and "
        "its best servers.",
        ("name", "at"),
        lists=Lists(
            ("kernels", "serving"),
            {"models": "total", "kernels": "kernelTotal", "serving": "servingTotal"},
        ),
    ),
    "records": Tool(
        "Who holds the record of each group and by how much, and which projects hold the most: "
        "what a new kernel has to beat.",
        ("ref", "hardware", "at"),
        lists=Lists(("records",), {"records": "total"}),
    ),
    "cite": Tool(
        "A citation of a record, with its digest, the store's commit and a permalink.",
        ("ref", "format", "at"),
        required=1,
    ),
    "check_manifest": Tool(
        "Check a manifest, a bundle or a list of them against the schemas, before adding it. Gives "
        "the digest of each object, or an error that names the field at fault. It stores nothing, "
        "and does not look up the parts that are only referred to.",
        ("manifest",),
        required=1,
        lists=Lists(("objects",)),
    ),
}


def answer(store: "Store", name: str, given: Mapping[str, Any], warn: Warn) -> Json:
    """One page of what the command prints with --json."""
    if (tool := TOOLS.get(name)) is None:
        hint = suggestion(name, TOOLS) or f"; the tools are {', '.join(TOOLS)}"
        raise UsageError(f"there is no tool {quoted(name)}{hint}")
    arguments = checked_arguments(name, tool.schema, given)
    limit, part = arguments.pop("limit", None), location_of(arguments.pop("part", ""))
    window = Window(
        arguments.pop("offset", 0),
        tool.limit if limit is None else min(limit, _MOST_ITEMS),
        limit is not None,
        part,
    )
    lists, fetched = tool.lists, window.reach
    if name == "rank":
        fetched = max(fetched, _RUNS_OF_A_PAGE)
    elif name == "models" and "name" not in arguments:
        lists = lists._replace(paged=("models",))
    if lists.counted:
        arguments["limit"] = fetched + (None in lists.counted.values())
    if name == "check_manifest":
        whole = {"objects": to_json(_objects_in(arguments["manifest"], warn))}
    elif name == "search":
        whole = _search(store, arguments, window)
    else:
        starred = [arguments.pop(one) for one in _STARRED.get(name, ()) if one in arguments]
        whole = to_json(getattr(store, name)(*starred, **arguments))
    return page_of(whole, lists, window, fetched)


def _search(store: "Store", arguments: Json, window: Window) -> Json:
    """It skips runs by itself, as there may be millions. Blanks keep the others in their places."""
    limit, offset = (window.reach, 0) if window.part else (window.limit, window.offset)
    query, at = arguments.get("query", ""), arguments.get("at")
    found: Json = to_json(store.search(query, limit=limit, offset=offset, at=at))
    return found | {"runs": [None] * min(found["offset"], found["total"]) + found["runs"]}


def _objects_in(manifest: Any, warn: Warn) -> list[ObjectId]:
    """Only the manifests' reader is asked: those of other formats may open the files beside one."""
    text = manifest if isinstance(manifest, str) else written(manifest)
    batch = Batch()
    for document, origin in documents(Input("manifest", data=text.encode(errors="replace"))):
        if isinstance(document, str):
            raise InputError("manifest: give the JSON or YAML itself; no path or address is read")
        read_document(document, origin, batch)
    for skipped in batch.skipped:
        warn(f"skipped {skipped.item}: {skipped.reason}")
    if not (batch.items or batch.skipped):
        raise InputError("manifest: holds no manifest")
    return [ObjectId(digest, item.kind) for digest, item in batch.items.items()]
