"""What a static site's script searches, since no server is there to ask."""

from collections import defaultdict
from typing import Any

from kistore.manifests import kinds
from kistore.manifests.canonical import Json, hex_of
from kistore.manifests.spellings import OTHER_DTYPE_NAMES
from kistore.query.records import sources_of
from kistore.query.runs import groups_where
from kistore.query.search.finding import found_run
from kistore.text.quantities import quantity
from kistore.trust.evidence import LEVELS
from kistore.web.directory import Directory

_FILTERS = (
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


def search_index(directory: Directory) -> Json:
    """Each run has the cells of its row, facets of its own, and the numbers of its parts."""
    snapshot = directory.snapshot
    parts: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for field, term, digest in snapshot.db.execute(
        "SELECT field, term, digest FROM facets ORDER BY 3"
    ):
        if field in (*_FILTERS, "word") or field.startswith("axis "):
            parts[digest][field].append(term)
    numbers, runs = {digest: number for number, digest in enumerate(parts)}, []
    for group in groups_where(snapshot, "1"):
        standings = directory.standings(group.id)
        for run in (*(run for _, run in standings.ordered()), *standings.excluded):
            found, label = found_run(standings, run), snapshot.label(run.digest)
            cells = [
                found.implementation_title,
                found.workload_title,
                found.hardware,
                "–" if found.value is None else quantity(found.value, found.unit),
                f"{found.rank} of {found.group_size}" if found.rank else "not ranked",
                found.evidence,
            ]
            own = {
                "word": [
                    " ".join(
                        [label.get("name", ""), label.get("title", ""), *label.get("aliases", ())]
                    )
                ],
                "source": [source.slug for source in sources_of(snapshot, run.digest, run.source)],
                "status": [run.status, *([] if run.status == "passed" else ["failed"])],
                "trust": LEVELS[: LEVELS.index(found.evidence) + 1],
            }
            pointed = (
                run.implementation,
                group.workload,
                group.operation,
                group.environment,
                group.protocol,
            )
            where = {"hex": hex_of(run.digest), "operation": hex_of(group.operation or "")}
            runs.append(
                where
                | {
                    "cells": cells,
                    "own": own,
                    "parts": [numbers[d] for d in pointed if d in numbers],
                }
            )
    filters = [*_FILTERS, "source", "status", "trust"]
    return {
        "filters": filters,
        "dtypes": OTHER_DTYPE_NAMES,
        "parts": list(parts.values()),
        "runs": runs,
        "operations": {
            hex_of(d): snapshot.title(d, kinds.OPERATION) for d in snapshot.all_of(kinds.OPERATION)
        },
    }
