"""What a search can find an object by, kept up to date with its current label."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import orjson

from kistore.manifests import kinds
from kistore.manifests.canonical import Json, dig
from kistore.manifests.labels import Entry, current_label
from kistore.manifests.naming import default_title
from kistore.manifests.receipts import label_in
from kistore.manifests.spellings import (
    architecture_named,
    dtype_named,
    folded,
    software_named,
    squeezed,
)
from kistore.query.search.deployment import license_terms, recipes
from kistore.trust.evidence import names_its_source

Facet = tuple[str, str | int]
_CHUNK = 10_000


def shape_text(shape: Iterable[int]) -> str:
    return f"[{','.join(map(str, shape))}]"


class FacetIndex:
    """Hears which digests an update touches, and works their rows out again at its end."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.execute(
            "CREATE TEMP TABLE IF NOT EXISTS touched (digest TEXT PRIMARY KEY) WITHOUT ROWID"
        )

    def touch(self, digests: Iterable[str]) -> None:
        self._db.execute(
            "INSERT OR IGNORE INTO touched SELECT value FROM json_each(?)",
            (orjson.dumps(list(digests)).decode(),),
        )

    def finish(self, first_id: int) -> None:
        run = self._db.execute
        run(
            "INSERT OR IGNORE INTO touched SELECT digest FROM objects o WHERE id >= ? "
            "AND (spec IS NOT NULL OR EXISTS (SELECT 1 FROM entries WHERE digest = o.digest))",
            (first_id,),
        )
        if first_id > 1:
            run("DELETE FROM facets WHERE digest IN touched")
        pending = self._labelled()
        while chunk := list(islice(pending, _CHUNK)):
            self._write(chunk)
        run("DELETE FROM touched")

    def _labelled(self) -> Iterator[tuple[Any, ...]]:
        """Each touched object, with its current label."""
        rows = self._db.execute(
            """SELECT t.digest, o.id, o.kind, o.grp, o.spec, e.receipt, e.entry FROM touched t
               LEFT JOIN objects o ON o.digest = t.digest AND o.sound
               LEFT JOIN entries e ON e.digest = t.digest ORDER BY t.digest"""
        )
        receipts: dict[int, tuple[str, str, list[Json]]] = {}
        for stored, found in groupby(rows, itemgetter(0, 1, 2, 3, 4)):
            entries = []
            for *_, number, text in found:
                if number is None:
                    continue
                if number not in receipts:
                    query = "SELECT digest, added, sources FROM receipts WHERE id = ?"
                    digest, added, sources = self._db.execute(query, (number,)).fetchone()
                    receipts[number] = digest, added, orjson.loads(sources)
                digest, added, sources = receipts[number]
                entry = orjson.loads(text)
                label = label_in(entry, sources)
                entries.append(Entry(digest, added, entry.get("replaces", ()), label))
            yield *stored, current_label(entries)

    def _write(self, chunk: list[tuple[Any, ...]]) -> None:
        runs, parts = [], []
        for digest, number, kind, group, spec, label in chunk:
            if group is not None:
                slugs = " ".join(source["slug"] for source in label.get("sources", ()))
                runs.append((group, number, _text(_names(label)), f" {slugs} "))
            elif kind is None or kind in _OF_KIND:
                found = _facets(digest, kind, spec and orjson.loads(spec), label)
                parts += [(field, term, digest, kind) for field, term in found]
        self._db.executemany("INSERT OR REPLACE INTO run_labels VALUES (?, ?, ?, ?)", runs)
        self._db.executemany("INSERT OR IGNORE INTO facets VALUES (?, ?, ?, ?)", parts)


def _names(label: Json) -> list[str]:
    return [label.get("name", ""), label.get("title", ""), *label.get("aliases", ())]


def _text(names: Iterable[str]) -> str:
    """A line break around each name, so that no phrase runs from one into the next."""
    return folded("\n".join(["", *filter(None, names), ""]))


def _facets(digest: str, kind: str | None, spec: Json | None, label: Json) -> Iterator[Facet]:
    names = [*_names(label), label.get("project", "")]
    if kind and spec:
        names.append(default_title(kind, digest, spec))
        if kind == kinds.OPERATION:
            names.append(squeezed(spec["family"]))
        yield from _OF_KIND[kind](spec)
    if any(names):
        yield "word", _text(names)
    if "project" in label:
        yield "project", squeezed(label["project"])
    for tag in label.get("tags", ()):
        if tag.startswith("model:"):
            yield "model", tag.removeprefix("model:")
    if model := dig(label, "labels", "model"):
        yield "model", model


def _of_operation(spec: Json) -> Iterator[Facet]:
    yield "family", squeezed(spec["family"])
    for name, axis in spec["axes"].items():
        if axis["role"] == "constant":
            yield f"axis {name}", axis["value"]
    arguments = spec["inputs"] + spec["outputs"]
    if not any("tensor" in argument for argument in arguments):  # As a harness's import is.
        yield "dtype", dtype_named(arguments[0]["scalar"]["dtype"])
    for argument in arguments:
        if tensor := argument.get("tensor"):
            yield "dtype", dtype_named(tensor["dtype"])
            if "layout" in tensor:
                yield "layout", squeezed(tensor["layout"])


def _of_workload(spec: Json) -> Iterator[Facet]:
    for case in spec.get("cases", [spec]):
        yield from ((f"axis {name}", value) for name, value in case["axes"].items())
    for tensor in spec.get("tensors", {}).values():
        yield "dtype", dtype_named(tensor["dtype"])
        yield "shape", shape_text(tensor["shape"])


def _of_implementation(spec: Json) -> Iterator[Facet]:
    yield "language", software_named(spec["callable"]["language"])
    yield from (("license", term) for term in license_terms(spec))
    yield from (("layout", squeezed(layout)) for layout in spec["support"].get("layouts", ()))
    if recipes(spec):
        yield "installable", 1
    if names_its_source(spec):
        yield "names its source", 1
    if repository := spec["projectRevision"].get("repository"):
        steps = repository.rstrip("/").removesuffix(".git").split("/")
        yield from (("project", squeezed("/".join(steps[start:]))) for start in (0, -2, -1))


def _of_environment(spec: Json) -> Iterator[Facet]:
    hardware, software = spec["hardware"], spec["software"]
    vendor, product = hardware["vendor"], hardware["product"]
    yield "gpu", product if vendor in product.lower() else f"{vendor} {product}"
    yield "arch", architecture_named(hardware["architecture"])
    if "cudaToolkit" in software:
        yield "cuda", software["cudaToolkit"]
    for name in filter(None, [dig(software, "framework", "name"), *software.get("libraries", ())]):
        yield "framework", software_named(name)


def _of_protocol(_: Json) -> Iterator[Facet]:
    return iter(())


_OF_KIND = {
    kinds.OPERATION: _of_operation,
    kinds.WORKLOAD: _of_workload,
    kinds.SUITE: _of_workload,
    kinds.IMPLEMENTATION: _of_implementation,
    kinds.ENVIRONMENT: _of_environment,
    kinds.PROTOCOL: _of_protocol,
}
