"""Labels: what is said of an object outside its digest, and how several sayings combine."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from kistore.manifests.canonical import Json

METADATA_FIELDS = ("name", "title", "description", "labels", "authors", "sourceRefs")
NOTICE_FIELDS = ("retraction", "supersededBy")

# Lists that are united, each with the field that tells two items apart.
_UNITED = {"aliases": None, "sources": "slug", "artifacts": "digest"}


class Entry(NamedTuple):
    """One receipt's word on one digest."""

    receipt: str
    added: str
    replaces: Sequence[str]
    label: Json


def current_label(entries: Sequence[Entry]) -> Json:
    """The label that holds, whatever order the entries arrived in."""
    if len(entries) == 1:
        return entries[0].label
    added = {entry.receipt: entry.added for entry in entries}
    replaced = {receipt for entry in entries for receipt in entry.replaces}

    def precedence(entry: Entry) -> tuple[str, str, str]:
        # A correction takes the place of what it corrects, so a later offline add cannot undo it.
        inherited = [added[receipt] for receipt in entry.replaces if receipt in added]
        return min([entry.added, *inherited]), entry.added, entry.receipt

    live = sorted((e for e in entries if e.receipt not in replaced), key=precedence)
    return merged(entry.label for entry in live)


def merged(labels: Iterable[Json]) -> Json:
    """Earlier labels give each field; aliases, sources and artifacts are united."""
    result: Json = {}
    for label in labels:
        for field, value in news(result, label).items():
            result[field] = [*result.get(field, ()), *value] if field in _UNITED else value
    return result


def news(known: Json, offered: Json) -> Json:
    """The part of `offered` that would change `known`."""
    result: Json = {}
    for field, value in offered.items():
        if field in _UNITED:
            have = {_identity(field, item) for item in known.get(field, ())}
            if fresh := [item for item in value if _identity(field, item) not in have]:
                result[field] = fresh
        elif field not in known:
            result[field] = value
    return result


def corrected(known: Json, offered: Json) -> Json:
    """The label after a relabel: metadata is replaced whole, the rest field by field."""
    dropped = (METADATA_FIELDS if "name" in offered else ()) + (
        NOTICE_FIELDS if "sources" in offered else ()
    )
    return {field: value for field, value in known.items() if field not in dropped} | offered


def names_of(label: Json) -> list[str]:
    """Its name, title and aliases. One that it lacks is empty."""
    return [label.get("name", ""), label.get("title", ""), *label.get("aliases", ())]


def metadata_of(label: Json) -> Json:
    return {field: label[field] for field in METADATA_FIELDS if field in label}


def _identity(field: str, item: Any) -> Any:
    key = _UNITED[field]
    return item[key] if key else item
