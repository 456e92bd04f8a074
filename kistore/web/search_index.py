"""What a static site's script searches, since no server is there to ask.

It has an entry for every run, so it is made in pieces and never held whole.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from kistore.cache.rows import RunRow
from kistore.cache.search_index import WORD, Facet
from kistore.manifests import kinds
from kistore.manifests.canonical import Json, hex_of, short
from kistore.query.search.facets import of_part, of_run
from kistore.query.search.filters import FILTERS, OTHER_NAMES
from kistore.query.search.finding import found_run
from kistore.query.snapshot import Snapshot
from kistore.query.standings import Standings
from kistore.ranking.measurement import metric_from_key
from kistore.text.quantities import rank_among, told_apart
from kistore.trust.evidence import LEVELS

INDEX_PATH = "search.json"

# A run's evidence level is not in the index, but is at hand here.
_FILTERS = {name: known for name, known in FILTERS.items() if known.is_indexed or name == "trust"}


def index_pieces(snapshot: Snapshot, runs: Iterable[str]) -> Iterator[bytes]:
    """The file's bytes, in order. `runs` are the `run_entries` of every group."""
    operations = {
        hex_of(digest): snapshot.title(digest, kinds.OPERATION)
        for digest in snapshot.tables.digests_of(kinds.OPERATION)
    }
    head = {
        "filters": {
            name: {
                "compared": known.takes.compared,
                "ending": known.takes.ending,
                "spellings": known.takes.other_names,
            }
            for name, known in _FILTERS.items()
        },
        "otherNames": OTHER_NAMES,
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
        "own": _by_field(of_run(run, label))
        | {"trust": LEVELS[: LEVELS.index(found.evidence) + 1]},
        "parts": [short(digest) for digest in parts if digest],
    }


def _part_entries(snapshot: Snapshot) -> Iterator[str]:
    for digest in snapshot.tables.parts_of_runs():
        if facets := _by_field(of_part(digest, snapshot.stored(digest), snapshot.label(digest))):
            yield f'"{short(digest)}":{_as_json(facets)}'


def _by_field(facets: Iterable[Facet]) -> Json:
    found = defaultdict(list)
    for field, term in dict.fromkeys(facets):
        if field == WORD or field in _FILTERS or field.startswith("axis "):
            found[field].append(term)
    return found


def _as_json(value: Any) -> str:
    return orjson.dumps(value).decode()


def _with_commas(entries: Iterable[str]) -> Iterator[bytes]:
    for number, entry in enumerate(entries):
        yield (f",{entry}" if number else entry).encode()
