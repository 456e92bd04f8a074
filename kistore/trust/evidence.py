"""How well a run is supported."""

from datetime import UTC, datetime, timedelta

from kistore.manifests.canonical import Json
from kistore.manifests.instants import to_datetime

LEVELS = ("reported", "reproducible", "verified", "replicated")
REPORTED, REPRODUCIBLE, VERIFIED, REPLICATED = range(4)

STALE_AFTER = timedelta(days=180)


def is_stale(observed_at: str) -> bool:
    return datetime.now(UTC) - to_datetime(observed_at) > STALE_AFTER


def gaps(absent_parts: list[str], implementation: Json | None, has_raw: bool) -> list[str]:
    """What keeps a run from being reproducible."""
    found = [f"its {role}" for role in absent_parts]
    if implementation is not None and not names_its_source(implementation):
        found.append("a repository or source in its implementation")
    if not has_raw:
        found.append("raw samples or logs")
    return found


def names_its_source(implementation: Json) -> bool:
    return "source" in implementation or "repository" in implementation["projectRevision"]
