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
_RISK, _LOOKS = 0.05, 16
_BEST_SHARE, _FEWEST_BEST, _TRIMMED = 0.4, 4, 0.2
# What one round alone is taken to be out by.
_UNKNOWN_REACH = 0.3


class Paired(NamedTuple):
    """`before` is the old side in its best rounds, and `after` is that with the `change`."""

    verdict: Verdict
    before: float
    after: float
    change: float | None


class _Estimate(NamedTuple):
    centre: float
    error: float
    freedom: int

    def reach(self, risk: float) -> float:
        """How far it may be out on one side."""
        return t_above(risk, self.freedom) * self.error if self.freedom else _UNKNOWN_REACH


def _trimmed_mean(values: Sequence[float], below: int, above: int) -> _Estimate:
    """With so many cut off at each end, and Yuen's standard error."""
    kept = sorted(values)[below : len(values) - above]
    if len(kept) == 1:
        return _Estimate(kept[0], 0, 0)
    spread = stdev([kept[0]] * below + kept + [kept[-1]] * above)
    error = spread * math.sqrt((len(values) - 1) / (len(kept) * (len(kept) - 1)))
    return _Estimate(fmean(kept), error, len(kept) - 1)


def _middle(values: Sequence[float]) -> _Estimate:
    cut = int(_TRIMMED * len(values))
    return _trimmed_mean(values, cut, cut)


def _best(values: Sequence[float]) -> _Estimate:
    count = max(_FEWEST_BEST, int(_BEST_SHARE * len(values)))
    return _trimmed_mean(values, 0, max(0, len(values) - count))


def judge_pairs(
    pairs: Sequence[tuple[float, float]], direction: Direction, threshold: float, suite: int
) -> Paired:
    """Each pair is one round's old and new value. `suite` is how many benchmarks are judged."""
    sign, sides = sign_of(direction), list(zip(*pairs, strict=True))
    if min(map(min, sides)) <= 0:
        before, after = map(median, sides)
        change = worsening(before, after, direction)
        gaps = [sign * (new - old) for old, new in pairs]
        return Paired(_without_logs(gaps, change, threshold), before, after, change)
    first, risk = pairs[0][0], _RISK / _LOOKS
    olds, news = ([sign * math.log(value / first) for value in side] for side in sides)
    old, new = _best(olds), _best(news)
    # Load that outlasts a round cancels in its ratio; short bursts miss each side's best rounds.
    shift = min(
        _middle([after - before for before, after in zip(olds, news, strict=True)]),
        _Estimate(new.centre - old.centre, math.hypot(old.error, new.error), 2 * old.freedom),
        key=lambda estimate: estimate.reach(risk),
    )
    change = fraction(shift.centre, direction)
    verdict: Verdict = "inconclusive"
    if abs(change or 0) > threshold:
        if abs(shift.centre) > shift.reach(risk / suite):
            verdict = "regression" if shift.centre > 0 else "improvement"
    # Unchanged takes more than not having seen a change: three times the threshold is ruled out.
    elif olds == news or shift.centre + shift.reach(risk) <= 3 * math.log1p(threshold):
        verdict = "unchanged"
    before = first * math.exp(sign * old.centre)
    return Paired(verdict, before, before * math.exp(sign * shift.centre), change)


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
    reach = _middle(reruns).reach(_RISK / 2) if reruns[1:] else _UNKNOWN_REACH * abs(stated)
    if gap <= allowed:
        return True if reach <= 3 * allowed or not reruns[1:] else None
    return False if gap > allowed + slack + reach else None
