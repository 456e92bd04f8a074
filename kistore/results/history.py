"""One group's runs in time."""

from dataclasses import dataclass

from kistore.results.groups import GroupHead


@dataclass(frozen=True)
class HistoryRun:
    """`low` and `high` bound the 95% interval. `excluded` says why the run can set no record."""

    digest: str
    observed_at: str
    value: float | None
    low: float | None
    high: float | None
    implementation: str
    title: str
    excluded: list[str]


@dataclass(frozen=True)
class HistoryRecord(HistoryRun):
    """A run that beat all earlier ones: the `previous` record by `margin`, a fraction of it."""

    value: float
    previous: str | None
    margin: float | None
    speedup: float | None


@dataclass(frozen=True)
class History(GroupHead):
    """Both lists are oldest first."""

    runs: list[HistoryRun]
    records: list[HistoryRecord]
