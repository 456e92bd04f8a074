"""Verdicts from rounds that were measured now: two revisions in turn, or a rerun of a result.

docs/measuring.md has the method, and how often it is right.
"""

import math
from collections.abc import Sequence
from statistics import fmean, median, stdev
from typing import NamedTuple

from kistore.manifests.units import Direction
from kistore.ranking.measurement import sign_of
from kistore.ranking.regression import Verdict, fraction, worsening
from kistore.ranking.statistics import t_above

# The chance of a false alarm in a whole suite, and how many looks its rounds count as.
_RISK, _LOOKS = 0.05, 4
_TRIMMED = 0.2
# What one round alone is taken to be out by.
_UNKNOWN_REACH = 0.3


class Paired(NamedTuple):
    """`before` and `after` are each side's median. `change` is the rounds' typical worsening."""

    verdict: Verdict
    before: float
    after: float
    change: float | None


def _centre(values: Sequence[float], risk: float) -> tuple[float, float]:
    """The trimmed mean, and how far it may be out on one side (Yuen's interval)."""
    if len(values) == 1:
        return values[0], _UNKNOWN_REACH
    ordered, cut = sorted(values), int(_TRIMMED * len(values))
    kept = ordered[cut : len(ordered) - cut]
    spread = stdev([kept[0]] * cut + kept + [kept[-1]] * cut)
    error = spread * math.sqrt((len(values) - 1) / (len(kept) * (len(kept) - 1)))
    return fmean(kept), t_above(risk, len(kept) - 1) * error


def judge_pairs(
    pairs: Sequence[tuple[float, float]], direction: Direction, threshold: float, suite: int
) -> Paired:
    """Each pair is one round's old and new value. `suite` is how many benchmarks are judged."""
    sign, least = sign_of(direction), math.log1p(threshold)
    before, after = (median(side) for side in zip(*pairs, strict=True))
    if min(min(pair) for pair in pairs) <= 0:
        change = worsening(before, after, direction)
        gaps = [sign * (new - old) for old, new in pairs]
        return Paired(_without_logs(gaps, change, threshold), before, after, change)
    logs = [sign * (math.log(new) - math.log(old)) for old, new in pairs]
    centre, reach = _centre(logs, _RISK / _LOOKS / suite)
    change = fraction(centre, direction)
    if abs(change or 0) > threshold and abs(centre) > reach:
        return Paired("regression" if centre > 0 else "improvement", before, after, change)
    # Unchanged takes more than not having seen a change: three times the threshold is ruled out.
    is_level = (
        abs(change or 0) <= threshold and centre + _centre(logs, _RISK / _LOOKS)[1] <= 3 * least
    )
    return Paired(
        "unchanged" if is_level or not any(logs) else "inconclusive", before, after, change
    )


def _without_logs(gaps: Sequence[float], change: float | None, threshold: float) -> Verdict:
    if change is not None and abs(change) <= threshold:
        return "unchanged"
    return "regression" if min(gaps) > 0 else "improvement" if max(gaps) < 0 else "inconclusive"


def agrees(
    stated: float, reruns: Sequence[float], tolerance: float, slack: float = 0
) -> bool | None:
    """Whether the reruns' median is within `tolerance` of it; None if they are too noisy to tell.

    `slack` is how far the stated value may itself be out.
    """
    allowed, gap = tolerance * abs(stated) * (1 + 1e-9), abs(median(reruns) - stated)
    reach = _centre(reruns, _RISK / 2)[1] if reruns[1:] else _UNKNOWN_REACH * abs(stated)
    if gap <= allowed:
        return True if reach <= 3 * allowed or not reruns[1:] else None
    return False if gap > allowed + slack + reach else None
