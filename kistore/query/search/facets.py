"""What a search can find a run by: its own facets, and those of its parts."""

from collections.abc import Iterable, Iterator

import orjson

from kistore.manifests import kinds
from kistore.manifests.canonical import Json, dig
from kistore.manifests.labels import names_of
from kistore.manifests.naming import default_title
from kistore.manifests.spellings import (
    architecture_named,
    dtype_named,
    folded,
    software_named,
    squeezed,
)
from kistore.query.search.deployment import license_terms, recipes
from kistore.query.search.language import WORD
from kistore.query.snapshot import Stored
from kistore.trust.evidence import names_its_source

Facet = tuple[str, str | int]

# Facets that a run either has or lacks.
LISTED, GONE = ("listed", 1), ("gone", 1)
HAS_RAW_DATA, HAS_ITS_SETTING = ("raw", 1), ("setting", 1)
INSTALLABLE, NAMES_ITS_SOURCE = ("installable", 1), ("names its source", 1)


def shape_text(shape: Iterable[int]) -> str:
    return f"[{','.join(map(str, shape))}]"


def of_run_label(label: Json) -> Iterator[Facet]:
    if any(names := names_of(label)):
        yield WORD, _text(names)
    for source in label.get("sources", ()):
        yield "source", source["slug"]


def of_part(digest: str, stored: Stored | None, label: Json) -> Iterator[Facet]:
    """A part that is not stored may still have a label."""
    names = [*names_of(label), label.get("project", "")]
    if stored and stored.spec:
        spec = orjson.loads(stored.spec)
        names.append(default_title(stored.kind, digest, spec))
        if stored.kind == kinds.OPERATION:
            names.append(squeezed(spec["family"]))
        yield from of_spec(stored.kind, spec)
    if any(names):
        yield WORD, _text(names)
    if "project" in label:
        yield "project", squeezed(label["project"])
    for tag in label.get("tags", ()):
        if tag.startswith("model:"):
            yield "model", tag.removeprefix("model:")
    if model := dig(label, "labels", "model"):
        yield "model", model


def of_spec(kind: str, spec: Json) -> Iterable[Facet]:
    return _OF_KIND[kind](spec) if kind in _OF_KIND else ()


def _text(names: Iterable[str]) -> str:
    """A line break around each name, so that no phrase runs from one into the next."""
    return folded("\n".join(["", *filter(None, names), ""]))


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
    yield from (("license", term) for term in sorted(license_terms(spec)))
    yield from (("layout", squeezed(layout)) for layout in spec["support"].get("layouts", ()))
    if recipes(spec):
        yield INSTALLABLE
    if names_its_source(spec):
        yield NAMES_ITS_SOURCE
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


_OF_KIND = {
    kinds.OPERATION: _of_operation,
    kinds.WORKLOAD: _of_workload,
    kinds.SUITE: _of_workload,
    kinds.IMPLEMENTATION: _of_implementation,
    kinds.ENVIRONMENT: _of_environment,
}
