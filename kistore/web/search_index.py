"""What a static site's script searches, since no server is there to ask.

It has an entry for every run, so it is made in pieces and never held whole.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from kistore.manifests import kinds
from kistore.manifests.canonical import Json, hex_of, short
from kistore.manifests.labels import names_of
from kistore.manifests.spellings import OTHER_DTYPE_NAMES
from kistore.query import lookups
from kistore.query.records import sources_of
from kistore.query.runs import RunRow
from kistore.query.search.facets import of_part
from kistore.query.search.finding import found_run
from kistore.query.snapshot import Snapshot
from kistore.query.standings import Standings
from kistore.ranking.measurement import metric_from_key
from kistore.text.quantities import rank_among, told_apart
from kistore.trust.evidence import LEVELS

INDEX_PATH = "search.json"

_PART_FILTERS = (
    "gpu",
    "arch",
    "dtype",
    "shape",
    "family",
    "framework",
    "language",
    "license",
    "project",
    "model",
)
_RUN_FILTERS = ("source", "status", "trust")


def index_pieces(snapshot: Snapshot, runs: Iterable[str]) -> Iterator[bytes]:
    """The file's bytes, in order. `runs` are the `run_entries` of every group."""
    operations = {
        hex_of(digest): snapshot.title(digest, kinds.OPERATION)
        for digest in snapshot.all_of(kinds.OPERATION)
    }
    head = {
        "filters": _PART_FILTERS + _RUN_FILTERS,
        "dtypes": OTHER_DTYPE_NAMES,
        "operations": operations,
    }
    yield orjson.dumps(head).removesuffix(b"}") + b',"parts":{'
    yield from _with_commas(_part_entries(snapshot))
    yield b'},"runs":['
    yield from _with_commas(runs)
    yield b"]}"


def run_entries(standings: Standings) -> Iterator[str]:
    """The JSON of each run of a group, in the order that a search lists them."""
    standings.look_up()
    metric = metric_from_key(standings.group.metric)
    values = told_apart((run.value for run in standings.listed()), metric and metric.unit)
    for run in standings.listed():
        yield _as_json(_run_entry(standings, run, values[run.value]))


def _run_entry(standings: Standings, run: RunRow, value: str) -> Json:
    """The cells of its row, facets of its own, and the keys of its parts."""
    snapshot, group = standings.snapshot, standings.group
    found, label = found_run(standings, run), snapshot.label(run.digest)
    parts = (run.implementation, group.workload, group.operation, group.environment, group.protocol)
    return {
        "hex": hex_of(run.digest),
        "operation": hex_of(group.operation or ""),
        "cells": [
            found.implementation_title,
            found.workload_title,
            found.hardware,
            value,
            rank_among(found.rank, found.group_size),
            found.evidence,
        ],
        "own": {
            "word": [" ".join(names_of(label))],
            "source": [source.slug for source in sources_of(snapshot, run.digest, run.source)],
            "status": [run.status] if run.status == "passed" else [run.status, "failed"],
            "trust": LEVELS[: LEVELS.index(found.evidence) + 1],
        },
        "parts": [short(digest) for digest in parts if digest],
    }


def _part_entries(snapshot: Snapshot) -> Iterator[str]:
    for digest in lookups.parts_of_runs(snapshot):
        facets = defaultdict(list)
        found = of_part(digest, snapshot.stored(digest), snapshot.label(digest))
        for field, term in dict.fromkeys(found):
            if field == "word" or field in _PART_FILTERS or field.startswith("axis "):
                facets[field].append(term)
        if facets:
            yield f'"{short(digest)}":{_as_json(facets)}'


def _as_json(value: Any) -> str:
    return orjson.dumps(value).decode()


def _with_commas(entries: Iterable[str]) -> Iterator[bytes]:
    for number, entry in enumerate(entries):
        yield (f",{entry}" if number else entry).encode()
