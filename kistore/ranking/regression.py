"""Whether benchmarks got worse, judged together so that they share what is known of the noise.

Everything works on logarithms, signed so that more is worse. docs/regressions.md has the method.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, median, variance
from typing import Literal, NamedTuple

from kistore.manifests.units import Direction
from kistore.ranking.measurement import sign_of
from kistore.ranking.statistics import t_tail

Verdict = Literal["regression", "inconclusive", "improvement", "unchanged"]

WINDOW = 20
_FALSE_ALARMS = 0.025
# The noise between runs that is assumed until it is measured, with and without an interval.
_QUIET, _UNKNOWN = 0.02, 0.05
_LEAST_VARIANCE = 0.001**2
# Standard deviations for 95%.
_Z_ONE_SIDED, _Z_TWO_SIDED = 1.645, 1.96
_NORMAL = NormalDist()


class Measurement(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None


class Trial(NamedTuple):
    """`before` is oldest first. Neither side is empty."""

    before: Sequence[Measurement]
    after: Sequence[Measurement]
    direction: Direction = "lower"


class Outcome(NamedTuple):
    """`change` is the fraction by which `after` is worse; `noise` is one standard deviation."""

    verdict: Verdict
    before: float
    after: float
    change: float | None
    noise: float | None = None


class _Pool(NamedTuple):
    """The suite's variance, how many degrees of freedom it is worth to a member, and its skew."""

    variance: float
    weight: float
    skew: float

    def shrunk(self, logs: Sequence[float]) -> float:
        return (self.weight * self.variance + _moment(logs, 2)) / (self.weight + len(logs) - 1)


def judge_suite(trials: Sequence[Trial], threshold: float) -> list[Outcome]:
    """One outcome for each trial. `threshold` is a fraction."""
    histories = {
        n: _settled(_logs(trial.before, trial.direction))
        for n, trial in enumerate(trials)
        if all(reading.value > 0 for reading in (*trial.before, *trial.after))
    }
    pool = _pooled(list(histories.values()))
    tests = {n: _test(trials[n], logs, pool, threshold) for n, logs in histories.items()}
    cutoff = _cutoff([chance for _, chance in tests.values()])
    outcomes = []
    for n, trial in enumerate(trials):
        outcome, chance = tests.get(n) or (_without_logs(trial, threshold), 1.0)
        if outcome.verdict == "inconclusive" and chance <= cutoff:
            outcome = outcome._replace(verdict="regression")
        outcomes.append(outcome)
    return outcomes


def worsening(before: float, after: float, direction: Direction) -> float | None:
    if before == after:
        return 0.0
    change = sign_of(direction) * (after - before) / abs(before) if before else math.inf
    return round(change, 9) if math.isfinite(change) else None


def _logs(readings: Sequence[Measurement], direction: Direction) -> list[float]:
    return [sign_of(direction) * math.log(reading.value) for reading in readings]


def _moment(logs: Sequence[float], power: int) -> float:
    centre = fmean(logs)
    return math.fsum((log - centre) ** power for log in logs)


def _settled(logs: list[float]) -> list[float]:
    """Without wild runs, or those before a clear speed-up: either would pass for noise."""
    for start in range(len(logs) - 2, 2, -1):
        old, new = logs[:start], logs[start:]
        spread = math.sqrt((_moment(old, 2) + _moment(new, 2)) / (len(logs) - 2))
        if min(old) - max(new) > max(0.05, 3 * spread):
            return new
    if len(logs) < 5:
        return logs
    centre = median(logs)
    reach = max(0.2, 15 * median(abs(log - centre) for log in logs))
    return [log for log in logs if abs(log - centre) <= reach]


def _pooled(histories: list[list[float]]) -> _Pool | None:
    """The more alike the benchmarks' variances are, the more the suite's counts for each."""
    histories = [logs for logs in histories if len(logs) > 1]
    if not histories:
        return None
    freedoms = [len(logs) - 1 for logs in histories]
    own = [max(_LEAST_VARIANCE, _moment(logs, 2) / (len(logs) - 1)) for logs in histories]
    total = sum(freedoms)
    mean = (fmean(own, freedoms) * total + _QUIET**2) / (total + 1)
    if len(histories) < 5:
        return _Pool(_QUIET**2 if len(histories) == 1 else min(mean, _UNKNOWN**2), 1, 1)
    # A few very noisy benchmarks must not blunt the rest.
    mean = min(mean, 3 * median(own) + _QUIET**2 / total)
    # Less one standard error, so that variances count as alike until they are seen not to be.
    scatter = variance(map(math.log, own)) * (1 - math.sqrt(2 / len(own)))
    pool = _Pool(mean, 1, 1)
    for _ in range(4):
        by_chance = fmean(2 / f + 2 / f**2 + 1.5 * pool.skew**2 / (f + 1) for f in freedoms)
        pool = pool._replace(weight=max(1, 2 / max(scatter - by_chance, 2 / total)))
        pool = pool._replace(skew=_skew(histories, pool))
    return pool


def _skew(histories: list[list[float]], pool: _Pool) -> float:
    """Drawn towards 1 while there are few runs, since timings have a long slow tail."""
    total = count = 50.0
    for logs in histories:
        if (n := len(logs)) > 2:
            total += _moment(logs, 3) * n * n / ((n - 1) * (n - 2)) / pool.shrunk(logs) ** 1.5
            count += n
    return min(3, max(0.3, total / count))


def _within(readings: Sequence[Measurement]) -> float | None:
    """The variance of a run's value that its own 95% interval implies."""
    errors = [
        min(10, (high - low) / value / (2 * _Z_TWO_SIDED))
        for value, low, high in readings
        if low is not None and high is not None
    ]
    return median(errors) ** 2 if errors else None


def _test(
    trial: Trial, history: list[float], pool: _Pool | None, threshold: float
) -> tuple[Outcome, float]:
    """The outcome short of calling a regression, and the chance that noise alone explains it."""
    count, centre = len(history), fmean(history)
    within = [_within(trial.before), _within(trial.after)]
    stated = max(part or 0 for part in within)
    if pool and (count > 1 or pool.weight > 1):
        noise, freedom = max(pool.shrunk(history), stated), max(10, pool.weight + count - 1)
    else:
        noise, freedom = (_UNKNOWN if within == [None, None] else _QUIET) ** 2 + stated, 30
    before = float(f"{math.exp(sign_of(trial.direction) * centre):.12g}")
    after = median(reading.value for reading in trial.after)
    change = worsening(before, after, trial.direction)
    outcome = Outcome("inconclusive", before, after, change, math.sqrt(noise))
    if change is None or change > threshold:
        excesses = [log - centre for log in _logs(trial.after, trial.direction)]
        return outcome, _chance(excesses, noise, count, pool.skew if pool else 1, freedom)
    margin = _Z_ONE_SIDED * math.sqrt(noise * (1 / count + 1 / len(trial.after)))
    is_measured = count > 2 or stated > _QUIET**2
    if is_measured and change + margin > threshold + max(threshold, 0.05):
        return outcome, 1.0
    is_better = -change > max(threshold, 2 * margin)
    return outcome._replace(verdict="improvement" if is_better else "unchanged"), 1.0


def _chance(excesses: list[float], noise: float, count: int, skew: float, freedom: float) -> float:
    """That half or more of the runs are this bad. A mean would be at the mercy of the slow tail."""
    worst_first = sorted(excesses[-WINDOW:], reverse=True)
    runs, chances = len(worst_first), []
    for agreeing in range((runs + 1) // 2, runs + 1):
        # The baseline's own error is shared by the runs, and dilutes the skew.
        widening = math.sqrt(1 + agreeing / count)
        z = max(0, worst_first[agreeing - 1]) / math.sqrt(noise) / widening
        lean = skew / widening**3
        # Wilson and Hilferty's cube root turns a gamma variable of this skew into a normal one.
        z = 6 / lean * ((1 + lean * z / 2) ** (1 / 3) - 1) + lean / 6
        joint = math.comb(runs, agreeing) * (math.erfc(z / math.sqrt(2)) / 2) ** agreeing
        chances.append(t_tail(-_NORMAL.inv_cdf(min(0.5, max(joint, 1e-300))), freedom))
    # Several looks share one allowance, and most of it goes to the one where all runs agree.
    *some, every = chances
    return min(every / 0.9, min(some) * len(some) / 0.1) if some else every


def _cutoff(chances: list[float]) -> float:
    """Benjamini and Hochberg's: an unchanged suite rarely alarms, whatever its size."""
    ranked = enumerate(sorted(chances), 1)
    return max((p for rank, p in ranked if p <= _FALSE_ALARMS * rank / len(chances)), default=-1)


def _without_logs(trial: Trial, threshold: float) -> Outcome:
    """With a zero or less among the values, a regression is every run worse than every baseline."""
    sign = sign_of(trial.direction)
    old, new = ([reading.value for reading in side] for side in (trial.before, trial.after))
    before, after = median(old), median(new)
    change = worsening(before, after, trial.direction)
    verdict: Verdict = "unchanged"
    if change is None or abs(change) > threshold:
        if sign * after > sign * before:
            is_apart = min(sign * value for value in new) > max(sign * value for value in old)
            verdict = "regression" if is_apart else "inconclusive"
        elif max(sign * value for value in new) < min(sign * value for value in old):
            verdict = "improvement"
    return Outcome(verdict, before, after, change)
