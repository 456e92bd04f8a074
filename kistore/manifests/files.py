"""The places where a spec names a file by its digest."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kistore.manifests.canonical import Json, dig, present, with_field


class _Slot(NamedTuple):
    path: tuple[str, ...]
    role: str
    name_field: str = "uri"
    digest_field: str = "digest"


_SLOTS = (
    _Slot(("timing", "rawSamples"), "samples"),
    _Slot(("evidence", "rawSamples"), "samples"),
    _Slot(("evidence", "logs"), "logs"),
    _Slot(("reference", "artifact"), "reference"),
    _Slot(("source",), "source", "fileName", "contentDigest"),
)


def files_in(spec: Json | None) -> Iterator[Json]:
    """Each file, in the form that a label gives an artifact."""
    for slot in _SLOTS:
        file = dig(spec, *slot.path)
        if digest := dig(file, slot.digest_field):
            about = {"uri": "uri", "name": "fileName", "sizeBytes": "sizeBytes"}
            known = present(**{ours: file.get(theirs) for ours, theirs in about.items()})
            yield {"digest": digest, "role": slot.role, **known}


def with_file_digests(document: Any, attached: Mapping[str, str]) -> Any:
    """`document` with the digest written in wherever it only names an attached file."""
    for slot in _SLOTS:
        name = dig(document, "spec", *slot.path, slot.name_field)
        if isinstance(name, str) and name in attached:
            document = with_field(document, ("spec", *slot.path, slot.digest_field), attached[name])
    return document
