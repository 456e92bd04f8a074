"""The terms that would leave some of a query's matches, but not all."""

from typing import Any

from kistore.query.search.matches import Matches

NARROWED_BY = ("gpu", "family", "dtype", "language", "status")
MOST_VALUES, MOST_FIELDS = 12, 9


def narrowings(matches: Matches) -> dict[str, dict[str, str]]:
    """For each filter and axis, its commonest values in order, each with its term."""
    index, found = matches.snapshot.search_index, dict[str, dict[str, str]]()
    for field in (*NARROWED_BY, *sorted(index.fields("axis "))):
        counts = index.counts(field, matches.runs)
        some = sorted((-count, value) for value, count in counts.items() if count < len(matches))
        if some and len(found) < MOST_FIELDS:
            values = sorted(value for _, value in some[:MOST_VALUES])
            found[field.removeprefix("axis ")] = {str(v): _term(field, v) for v in values}
    return found


def _term(field: str, value: Any) -> str:
    if field not in NARROWED_BY:
        return f"{field.removeprefix('axis ')}={value}"
    is_plain = value.replace("_", "").isalnum() and value.isascii()
    return f"{field}:{value}" if is_plain else '{}:"{}"'.format(field, value.replace('"', '""'))
