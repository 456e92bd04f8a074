"""Runs that match a query, and implementations that meet a need."""

from dataclasses import dataclass
from typing import TypedDict

from kistore.manifests.units import Direction
from kistore.results.groups import GroupHead


@dataclass(frozen=True)
class FoundRun:
    """`rank` is within the run's whole group; `excluded` says why there is none."""

    digest: str
    title: str
    implementation: str
    implementation_title: str
    workload: str
    workload_title: str
    hardware: str
    comparison_key: str | None
    value: float | None
    unit: str | None
    direction: Direction
    rank: int | None
    group_size: int
    evidence: str
    status: str
    excluded: list[str]
    flags: list[str]
    observed_at: str
    stale: bool


class FoundFields(TypedDict):
    """Those of a FoundRun, for the results that extend it."""

    digest: str
    title: str
    implementation: str
    implementation_title: str
    workload: str
    workload_title: str
    hardware: str
    comparison_key: str | None
    value: float | None
    unit: str | None
    direction: Direction
    rank: int | None
    group_size: int
    evidence: str
    status: str
    excluded: list[str]
    flags: list[str]
    observed_at: str
    stale: bool


@dataclass(frozen=True)
class SearchResult:
    """`total` counts every match. `hints` name the terms that match nothing."""

    total: int
    offset: int
    runs: list[FoundRun]
    hints: list[str]


@dataclass(frozen=True)
class Recipe:
    """How to install one build variant. kistore never runs `command`."""

    variant: str
    command: str
    requirements: dict[str, str]


@dataclass(frozen=True)
class Candidate(FoundRun):
    """`reasons` says why the run's implementation cannot be deployed."""

    deployable: bool
    reasons: list[str]
    license: str | None
    repository: str | None
    install: list[Recipe]


@dataclass(frozen=True)
class WorkloadGap:
    """An axis, shape or dtype that is not as asked. `found` is None if the workload has none."""

    field: str
    relation: str
    wanted: str
    found: str | None


@dataclass(frozen=True)
class ResolvedGroup(GroupHead):
    """`best_deployable` is set only where `best` cannot be deployed and another match can."""

    differences: list[WorkloadGap]
    best: Candidate
    best_deployable: Candidate | None


@dataclass(frozen=True)
class Resolution:
    """Unless `exact`, the groups are the nearest, nearest first. `total` counts them all."""

    exact: bool
    total: int
    groups: list[ResolvedGroup]
    hints: list[str]
