"""A run's primary measurement, and which way is better."""

import re
from typing import Literal, NamedTuple

from kistore.manifests.canonical import Json

Direction = Literal["lower", "higher"]

NANOSECONDS_IN = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}

_HIGHER_UNIT = re.compile(r".*_per_s(ec|econd)?|.*flops|[kmgt]i?bps|tps|rps|tokens_s|x")
_HIGHER_METRIC = {"throughput", "bandwidth", "speedup", "goodput"}


class Metric(NamedTuple):
    metric: str
    statistic: str
    unit: str

    @property
    def key(self) -> str:
        return ":".join(self)

    @property
    def direction(self) -> Direction:
        return direction_of(self.metric, self.unit)


NO_METRIC = "none"
INTERVAL_ENDS = ("ci95_low", "ci95_high")


class Measured(NamedTuple):
    metric: Metric
    value: float
    low: float | None
    high: float | None
    samples: int | None


def primary_of(run: Json) -> Measured | None:
    if timing := run.get("timing"):
        latency, statistic = timing["latencyNs"], timing["primaryStatistic"]
        first, second = ("mean", "median") if statistic == "mean" else ("median", "mean")
        value = latency[first] if first in latency else latency[second]
        low, high = sorted(latency["confidence95"]) if "confidence95" in latency else (None, None)
        return Measured(Metric("latency", statistic, "ns"), value, low, high, timing.get("samples"))
    if measurements := run.get("measurements"):
        found = measurements[0]
        metric = Metric(found["metric"], found["statistic"], found["unit"])
        beside = {
            other["statistic"]: other["value"]
            for other in measurements
            if (other["metric"], other["unit"]) == (metric.metric, metric.unit)
        }
        ends = [beside[end] for end in INTERVAL_ENDS if end in beside]
        low, high = sorted(ends) if len(ends) == 2 else (None, None)
        return Measured(metric, found["value"], low, high, found.get("sampleCount"))
    return None


def metric_from_key(key: str) -> Metric | None:
    return None if key == NO_METRIC else Metric(*key.split(":"))


def direction_of(metric: str, unit: str) -> Direction:
    is_rate = _HIGHER_UNIT.fullmatch(unit) or _HIGHER_METRIC.intersection(metric.split("_"))
    return "higher" if is_rate else "lower"


def sign_of(direction: Direction) -> int:
    """What to multiply values by, so that lower is better."""
    return 1 if direction == "lower" else -1


def speedup(value: float, reference: float, direction: Direction) -> float | None:
    """How many times better `value` is than `reference`; None where a ratio means nothing."""
    if value == reference:
        return 1.0
    if value <= 0 or reference <= 0:
        return None
    ratio = reference / value if direction == "lower" else value / reference
    return ratio if 1e-300 < ratio < 1e300 else None
