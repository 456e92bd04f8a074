"""Times and zones as a user types them."""

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from kistore.errors import InputError
from kistore.manifests import instants
from kistore.manifests.labels import COMMITTED


def parse_time(text: str, zone: str | None) -> datetime:
    """With no zone at all it is UTC, since this machine's zone would change digests."""
    if text == "now":
        return datetime.now(UTC)
    try:
        time = datetime.fromisoformat(text.strip())
        return in_zone(time, zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(
            f'--observed-at: "{text}" is not a time like 2026-08-01T12:00:00Z'
        ) from None


def commit_note(time: datetime) -> dict[str, str]:
    """A history is often measured newest first, so its commits' own dates give their order."""
    return {COMMITTED: instants.moment(instants.spell(in_zone(time, None)))}


def in_zone(time: datetime, zone: str | None) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=_parse_zone(zone) if zone else UTC)


def _parse_zone(text: str) -> tzinfo:
    try:
        # Python writes an offset as UTC+02:00.
        signed = text.removeprefix("UTC")
        offset = datetime.strptime(signed, "%z").tzinfo if signed.startswith(("+", "-")) else None
        return offset or (UTC if text in ("UTC", "Z") else ZoneInfo(text))
    except (ValueError, KeyError, OSError):
        raise InputError(
            f'--timezone: "{text}" is not a zone like Europe/Paris or +02:00'
        ) from None
