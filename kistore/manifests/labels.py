"""Labels: what is said of an object outside its digest, and how several sayings combine."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from kistore.manifests.canonical import Json, dig

METADATA_FIELDS = ("name", "title", "description", "labels", "authors", "sourceRefs")
NOTICE_FIELDS = ("retraction", "supersededBy")
# The note that holds the rank which a saved page gave its run.
RANK_AT_SOURCE = "rank_at_source"
# The notes that name the executable which held a benchmark, and say when its commit was made.
PROGRAM, COMMITTED = "program", "committed_at"
# The note by which a pack, which holds labels without their history, tells of a relabel.
RELABELLED = "relabelled"

# Lists that are united, each with the field that tells two items apart.
_UNITED = {"aliases": None, "sources": "slug", "artifacts": "digest"}


class Entry(NamedTuple):
    """One receipt's word on one digest."""

    receipt: str
    added: str
    replaces: Sequence[str]
    label: Json


def in_order(entries: Sequence[Entry]) -> list[Entry]:
    """A correction takes the place of what it corrects, so a later offline add cannot undo it."""
    added = {entry.receipt: entry.added for entry in entries}

    def precedence(entry: Entry) -> tuple[str, str, str]:
        inherited = [added[receipt] for receipt in entry.replaces if receipt in added]
        return min([entry.added, *inherited]), entry.added, entry.receipt

    return sorted(entries, key=precedence)


def _not_replaced(entries: Sequence[Entry]) -> list[Entry]:
    replaced = {receipt for entry in entries for receipt in entry.replaces}
    return [entry for entry in in_order(entries) if entry.receipt not in replaced]


def current_label(entries: Sequence[Entry]) -> Json:
    """The label that holds, whatever order the entries arrived in."""
    if len(entries) == 1:
        return entries[0].label
    # Any writer can replace an entry, so a notice outlives the entry that gave it.
    notices = (
        {field: entry.label[field] for field in NOTICE_FIELDS if field in entry.label}
        for entry in in_order(entries)
    )
    return merged([*notices, *(entry.label for entry in _not_replaced(entries))])


def role_of(label: Json) -> str | None:
    role: str | None = dig(label, "labels", "role")
    return role


def project_of(label: Json) -> str | None:
    return label.get("project")


class Relabel(NamedTuple):
    """A change of one fact in a label, and the receipt that made it."""

    was: str | None
    now: str | None
    receipt: str


def relabel_in(entries: Sequence[Entry], fact: Callable[[Json], str | None]) -> Relabel | None:
    """How `fact` came to differ from what was said before, if it does."""
    now = fact(current_label(entries))
    by_age = sorted(entries, key=lambda entry: (entry.added, entry.receipt))
    agreeing = [entry for entry in by_age if fact(entry.label) == now and (now or entry.replaces)]
    # An entry with no name, such as a saved page's, does not mean to say all that there is.
    earlier = by_age[: by_age.index(agreeing[0])] if agreeing else []
    silent = [entry for entry in earlier if "name" in entry.label]
    differing = [entry for entry in by_age if fact(entry.label) not in (None, now)]
    if not (others := differing or (silent if now else [])):
        return None
    later = [entry for entry in agreeing if entry.added > others[0].added]
    return Relabel(fact(others[0].label), now, (later or agreeing or by_age[-1:])[0].receipt)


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
    """The label after a relabel: metadata is replaced whole, and the rest but notices by field."""
    dropped = METADATA_FIELDS if "name" in offered else ()
    notices = {field: known[field] for field in NOTICE_FIELDS if field in known}
    return {f: value for f, value in known.items() if f not in dropped} | offered | notices


def names_of(label: Json) -> list[str]:
    """Its name, title and aliases. One that it lacks is empty."""
    return [label.get("name", ""), label.get("title", ""), *label.get("aliases", ())]


def metadata_of(label: Json) -> Json:
    return {field: label[field] for field in METADATA_FIELDS if field in label}


def _identity(field: str, item: Any) -> Any:
    key = _UNITED[field]
    return item[key] if key else item
