"""Serving runs by cohort, objective and constraints."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from kistore.errors import AmbiguousError, NotFoundError, suggestion
from kistore.manifests import kinds
from kistore.manifests.canonical import Json, dig
from kistore.manifests.spellings import dtype_named
from kistore.query import refs
from kistore.query.judge import Judge
from kistore.query.serving_terms import ServingQuery
from kistore.query.snapshot import Snapshot
from kistore.ranking.keys import cohort_fields
from kistore.ranking.measurement import Metric
from kistore.ranking.serving import (
    Readings,
    costs,
    decide,
    frontier,
    name_of,
    objective_in,
    readings_of,
)
from kistore.views.serving import Cohort, CohortMetric, CohortRun, ServingResult

_SERVING = (refs.COHORT, kinds.SERVING_RUN)
_ONLY_A_REF = re.compile(r"sha256:|https?://|[0-9a-f]{12,}$", re.IGNORECASE)


class Served(NamedTuple):
    """A serving run. `model` and `workload` are specs, or None while the store lacks them."""

    digest: str
    cohort: str | None
    title: str
    spec: Json
    model: Json | None
    workload: Json | None
    readings: Readings
    excluded: list[str]


def served(judge: Judge, digest: str) -> Served:
    snapshot = judge.snapshot
    spec = snapshot.spec(digest) or {}
    return Served(
        digest,
        snapshot.cohort(digest),
        _title(snapshot, digest, spec["configurationDigest"]),
        spec,
        snapshot.spec(spec["modelDigest"]),
        snapshot.spec(spec["workloadDigest"]),
        readings_of(spec),
        judge.exclusions(digest, spec["status"]),
    )


def _title(snapshot: Snapshot, run: str, configuration: str) -> str:
    """What a run is called in its cohort, where only the configurations differ."""
    label, spec = snapshot.label(configuration), snapshot.spec(configuration)
    title: str | None = label.get("title") or dig(spec, "options", "system") or label.get("name")
    if not title and spec and "name" not in snapshot.label(run):
        return snapshot.title(spec["stackDigest"], kinds.STACK)
    return title or snapshot.title(run, kinds.SERVING_RUN)


def _runs_where(judge: Judge, condition: str, *values: str) -> list[Served]:
    """`condition` is SQL of our own."""
    query = (
        f"SELECT digest FROM serving_runs JOIN objects USING (digest) WHERE sound AND {condition}"
    )
    return [served(judge, digest) for digest in sorted(judge.snapshot.column(query, *values))]


def cohort(judge: Judge, key: str, query: ServingQuery | None = None) -> Cohort:
    """One whole cohort, by its full key. Of `query`, the objective and constraints apply."""
    runs = _runs_where(judge, "cohort = ?", key)
    if not runs:
        raise NotFoundError(f"no cohort has the key {key}")
    return _cohort(judge.snapshot, key, runs, query or ServingQuery())


def serving(judge: Judge, query: ServingQuery, limit: int | None = None) -> ServingResult:
    snapshot = judge.snapshot
    candidates, words = _candidates(judge, query.words)
    by_cohort: dict[str | None, list[Served]] = defaultdict(list)
    for run in candidates:
        if not (words or query.filters) or _matches(_facets(snapshot, run), words, query.filters):
            by_cohort[run.cohort].append(run)
    cohorts = [_cohort(snapshot, key, runs, query) for key, runs in by_cohort.items() if key]
    # Never by value: that would rank runs that are not comparable.
    cohorts.sort(key=lambda c: (-len(c.runs), c.title, c.hardware, c.cohort_key))
    return ServingResult(
        total=len(cohorts),
        objective=str(query.objective) if query.objective else None,
        constraints=list(map(str, query.constraints)),
        cohorts=cohorts[:limit],
        unplaced=[_entry(snapshot, run, query) for run in by_cohort.get(None, ())],
        hints=_hints([run for runs in by_cohort.values() for run in runs], query),
    )


def _candidates(judge: Judge, terms: Sequence[str]) -> tuple[list[Served], list[str]]:
    """The runs of the cohorts that the terms name, else all; and the terms that are only words."""
    named: dict[str, Served] = {}
    words = []
    for term in terms:
        if (target := _target(judge.snapshot, term)) is None:
            words.append(term)
            continue
        key: str | None = target.digest
        if target.kind == kinds.SERVING_RUN:
            named[target.digest] = served(judge, target.digest)
            key = named[target.digest].cohort
        named |= {run.digest: run for run in _runs_where(judge, "cohort = ?", key or "")}
    return [named[digest] for digest in sorted(named)] or _runs_where(judge, "1"), words


def _target(snapshot: Snapshot, term: str) -> refs.Target | None:
    try:
        target = refs.resolve(snapshot, term, _SERVING)
    except NotFoundError as error:
        is_prefix = isinstance(error, AmbiguousError) and term.lower() in error.candidates[0]
        if is_prefix or _ONLY_A_REF.match(term):
            raise
        return None
    if target.kind in _SERVING and target.is_stored:
        return target
    if _ONLY_A_REF.match(term) or target.kind in (kinds.RUN, refs.GROUP):
        raise NotFoundError(f'"{term}" names no serving run or cohort; try `kistore show`')
    return None


def _facets(snapshot: Snapshot, run: Served) -> dict[str, str]:
    """The text that each filter looks in. Words look in all of it."""

    def names(digest: str | None) -> list[str | None]:
        label = snapshot.label(digest) if digest else {}
        return [label.get("name"), label.get("title"), *label.get("aliases", ())]

    spec, topology = run.spec, run.spec["topology"]
    configuration = snapshot.spec(spec["configurationDigest"]) or {}
    stack = configuration.get("stackDigest")
    stack_spec = snapshot.spec(stack) if stack else None
    facets: dict[str, list[object]] = {
        "model": [
            dig(run.model, "model"),
            dig(run.model, "repository", "id"),
            *names(spec["modelDigest"]),
        ],
        "gpu": [topology.get("acceleratorVendor"), topology["acceleratorModel"]],
        "gpus": [topology["acceleratorsPerNode"] * topology["nodeCount"]],
        "nodes": [topology["nodeCount"]],
        "scenario": [dig(spec, "sourceNative", "scenario"), dig(run.workload, "loadGeneration")],
        "workload": [dig(run.workload, "dataset", "name"), *names(spec["workloadDigest"])],
        "stack": [
            dig(stack_spec, "project", "name"),
            dig(stack_spec, "revision", "version"),
            *names(stack),
        ],
        "dtype": [dtype_named(configuration.get("dtype", ""))],
        "quantization": [configuration.get("quantization")],
        "harness": [spec["harness"]["name"], spec["harness"]["version"]],
        "quality": [spec["qualityPolicy"]],
        "source": [
            dig(spec, "sourceNative", "source"),
            *(source["slug"] for source in snapshot.label(run.digest).get("sources", ())),
        ],
        "status": [spec["status"]],
        "": [run.title, *names(run.digest), *names(spec["configurationDigest"])],
    }
    return {name: "\n".join(str(v) for v in values if v) for name, values in facets.items()}


def _matches(facets: dict[str, str], words: list[str], filters: dict[str, list[str]]) -> bool:
    everything = "\n".join(facets.values())
    return all(_pattern(word).search(everything) for word in words) and all(
        any(_pattern(value).search(facets[name]) for value in values)
        for name, values in filters.items()
    )


@lru_cache(256)
def _pattern(text: str) -> re.Pattern[str]:
    """Any separators will do, but B200 is not GB200 and A10 is not A100."""
    pieces = re.findall(r"\d+|[^\d\s_./-]+", text) or [text]
    start = "(?<![a-z0-9])" if text[0].isascii() and text[0].isalnum() else ""
    end = "(?![0-9])" if text[-1].isdigit() else ""
    return re.compile(start + "[ _./-]*".join(map(re.escape, pieces)) + end, re.IGNORECASE)


def _hints(runs: list[Served], query: ServingQuery) -> list[str]:
    reported = {metric.metric for run in runs for metric in run.readings}
    declared = {slo["metric"] for run in runs for slo in dig(run.workload, "slo") or ()}
    asked = {constraint.goal.metric: reported | declared for constraint in query.constraints}
    if query.objective:
        asked[query.objective.metric] = reported
    return [
        f'no matching run reports "{metric}"'
        + (suggestion(metric, known) or f"; they have {', '.join(sorted(known))}")
        for metric, known in asked.items()
        if known and metric not in known
    ]


def _entry(snapshot: Snapshot, run: Served, query: ServingQuery) -> CohortRun:
    reasons, declared = decide(run.readings, dig(run.workload, "slo") or (), query.constraints)
    if query.objective and not objective_in(run.readings, query.objective):
        reasons.append(f"METRIC_NOT_REPORTED:{query.objective.metric}")
    parts = (run.spec[f"{role}Digest"] for role in ("model", "workload", "configuration"))
    return CohortRun(
        digest=run.digest,
        title=run.title,
        configuration=run.spec["configurationDigest"],
        observed_at=run.spec["observedAt"],
        values={name_of(metric): value for metric, value in run.readings.items()},
        # An invalid run meets no SLO, so constraints are not held against it.
        reasons=run.excluded or list(dict.fromkeys(reasons)),
        declared=[] if run.excluded else declared,
        missing=[digest for digest in parts if not snapshot.stored(digest)],
    )


def _metrics(runs: list[Served]) -> list[Metric]:
    """Rates first. The key leaves units open, so each metric takes its commonest one."""
    standing = [run for run in runs if not run.excluded] or runs
    usual: dict[str, Metric] = {}
    for metric, _ in Counter(m for run in standing for m in run.readings).most_common():
        usual.setdefault(name_of(metric), metric)
    return sorted(usual.values(), key=lambda metric: (metric.direction, metric))


def _cohort(snapshot: Snapshot, key: str, runs: list[Served], query: ServingQuery) -> Cohort:
    metrics = _metrics(runs)
    objective = objective_in(metrics, query.objective) if query.objective else None
    eligible, excluded = [], []
    for run in runs:
        entry = _entry(snapshot, run, query)
        odd = sorted({f"UNIT_MISMATCH:{m.metric}" for m in metrics if m not in run.readings})
        if entry.reasons or odd:
            excluded.append(replace(entry, reasons=entry.reasons or odd))
        else:
            eligible.append((entry, run.readings))
    ordered = _ordered(eligible, metrics, objective)
    spec, topology = runs[0].spec, runs[0].spec["topology"]
    model = snapshot.title(spec["modelDigest"], kinds.MODEL)
    nodes = f" on each of {topology['nodeCount']} nodes" if topology["nodeCount"] > 1 else ""
    return Cohort(
        cohort_key=key,
        title=f"{model} · {snapshot.title(spec['workloadDigest'], kinds.SERVING_WORKLOAD)}",
        hardware=f"{topology['acceleratorsPerNode']}× {topology['acceleratorModel']}{nodes}",
        fields=cohort_fields(spec, runs[0].model or {}, runs[0].workload or {}),
        metrics=list(map(_metric_view, metrics)),
        objective=_metric_view(objective) if objective else None,
        frontier=[run.digest for run in ordered if run.on_frontier],
        runs=ordered,
        excluded=excluded,
    )


def _ordered(
    eligible: list[tuple[CohortRun, Readings]], metrics: list[Metric], objective: Metric | None
) -> list[CohortRun]:
    points = {run.digest: costs(readings, metrics) for run, readings in eligible}
    best = frontier(points)
    runs = [replace(run, on_frontier=run.digest in best) for run, _ in eligible]
    runs.sort(key=lambda run: (not run.on_frontier, points[run.digest], run.digest))
    if objective is None:
        return runs
    name = name_of(objective)
    values = sorted({run.values[name] for run in runs}, reverse=objective.direction == "higher")
    ranks = {value: rank for rank, value in enumerate(values, 1)}
    runs.sort(key=lambda run: ranks[run.values[name]])
    return [replace(run, rank=ranks[run.values[name]], value=run.values[name]) for run in runs]


def _metric_view(metric: Metric) -> CohortMetric:
    return CohortMetric(name_of(metric), *metric, metric.direction)
