"""A result's numbers as the measured part of a run."""

import math
from decimal import ROUND_HALF_EVEN, Context, Decimal
from typing import NamedTuple

from kistore.formats.harness.result import Result
from kistore.manifests.canonical import MAX_SAFE_INTEGER, Json, present
from kistore.manifests.naming import token
from kistore.manifests.units import Direction, StoredUnit, is_time, stored_unit
from kistore.ranking.measurement import INTERVAL_ENDS, STATED, Metric, known_direction
from kistore.ranking.statistics import Interval, mean_interval, median_interval, summary

# Python's defaults. The thread's own context is the caller's to change, and would change digests.
DECIMALS = Context(prec=28, rounding=ROUND_HALF_EVEN, traps=[])

_IN_TIMING = ("median", "mean", "p05", "p95", "minimum", "maximum", "mad")
_LARGEST = 1e150  # Its square is still a double.


class Unmeasured(ValueError):
    """The result has no value to rank. The message says why."""


class Measures(NamedTuple):
    """`fields` go into the run's spec, and `dropped` names the values that are not numbers."""

    metric: Metric
    fields: Json
    samples: list[float]
    dropped: list[str]


def _is_usable(value: float) -> bool:
    return abs(value) < _LARGEST  # False for NaN too.


def _converted(value: float, unit: StoredUnit) -> float:
    """In decimal, so that 0.987 ms is 987000 ns and not one bit less."""
    return float(DECIMALS.multiply(Decimal(str(value)), Decimal(str(unit.factor))))


def measures_of(result: Result, unit: StoredUnit, direction: Direction | None) -> Measures:
    """`direction` is stated only where neither the unit nor the metric has one."""
    count = result.sample_count or len(result.samples) or None
    if count and count > MAX_SAFE_INTEGER:
        raise result.origin.refuse("its number of samples must stay within 2^53")
    metric, statistic = token(result.metric or unit.metric), token(result.statistic)
    if direction and not known_direction(metric, unit.name):
        metric += STATED[direction]
    samples = [_converted(sample, unit) for sample in result.samples]
    if not all(_is_usable(sample) for sample in samples):
        raise Unmeasured("one of its samples is not a finite number")
    stated = {token(name): _converted(value, unit) for name, value in result.statistics.items()}
    values = (summary(samples) if samples else {}) | stated
    if statistic not in values:
        raise Unmeasured(f"it has no {statistic}")
    if min(samples, default=0) < 0:
        raise Unmeasured("a sample is negative")
    if not _is_usable(values[statistic]) or values[statistic] < 0:
        raise Unmeasured(f"its {statistic} is {values[statistic]}")
    if values[statistic] == 0 and is_time(unit.name):
        raise Unmeasured("its time is 0, so it was not measured or was rounded away")
    dropped = [f"{metric} {name}" for name, value in values.items() if not _is_usable(value)]
    values = {
        name: values[name] for name in (statistic, *sorted(values)) if _is_usable(values[name])
    }
    interval = _interval(statistic, values, samples, count)
    fields: Json = {}
    if (metric, unit.name) == ("latency", "ns") and _suits_timing(statistic, values):
        latency: Json = {name: round(values[name]) for name in _IN_TIMING if name in values}
        values = {name: value for name, value in values.items() if latency.get(name) != value}
        if interval:
            latency["confidence95"] = [math.floor(interval[0]), math.ceil(interval[1])]
        fields["timing"] = present(primaryStatistic=statistic, samples=count, latencyNs=latency)
    elif interval:
        values |= dict(zip(INTERVAL_ENDS, interval, strict=True))
    measurements = [
        present(metric=metric, unit=unit.name, statistic=name, value=value, sampleCount=count)
        for name, value in values.items()
    ]
    for extra in result.extras:
        its_unit = stored_unit(extra.unit)
        if _is_usable(value := _converted(extra.value, its_unit)):
            names = {
                "metric": token(extra.metric),
                "statistic": token(extra.statistic),
            }
            measurements.append({**names, "unit": its_unit.name, "value": value})
        else:
            dropped.append(f"{extra.metric} {extra.statistic}")
    fields |= present(measurements=measurements or None)
    return Measures(Metric(metric, statistic, unit.name), fields, samples, dropped)


def _suits_timing(statistic: str, values: dict[str, float]) -> bool:
    """`timing` holds whole nanoseconds. A value that they would blur is a measurement instead,
    which has the same metric, and so the same group."""
    value = values[statistic]
    is_exact = abs(round(value) - value) <= value * 1e-14  # No more than the noise of a double.
    fits = all(0 <= other < MAX_SAFE_INTEGER / 100 for other in values.values())
    return statistic in ("mean", "median") and is_exact and fits


def _interval(
    statistic: str, values: dict[str, float], samples: list[float], count: int | None
) -> Interval | None:
    found = None
    if statistic == "median" and samples:
        found = median_interval(samples)
    elif statistic == "mean" and count and values.get("std", -1) >= 0:
        found = mean_interval(values["mean"], values["std"], count)
    return found and (max(0.0, found[0]), found[1])
