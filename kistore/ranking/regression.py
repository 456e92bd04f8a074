"""Whether the benchmarks of one suite got worse, by more than their own past explains.

Everything works on logarithms, signed so that more is worse. docs/regressions.md has the method.
"""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from statistics import median, median_high, median_low, mode
from typing import Literal, NamedTuple

from kistore.manifests.units import Direction
from kistore.ranking.measurement import sign_of
from kistore.ranking.steps import believable, levels_of, recent_change, steps_in

Verdict = Literal["regression", "inconclusive", "improvement", "unchanged"]

# How many revisions show a benchmark's noise, and how many runs of each.
WINDOW, _RUNS_OF_EACH = 40, 5
# With fewer benchmarks, a change in some cannot be told from a shift in all.
_SMALLEST_SUITE = 5
# How far beyond its past a change must be, if several runs agree on it, and if there is one.
_MARGIN, _MARGIN_OF_ONE = 1.25, 2.5
# With one earlier run, noise is taken to reach this far; half of it if the runs have intervals.
_UNKNOWN_REACH = 0.16

# A run among others of the same job: its revision, and which of that revision's runs it is.
_Job = tuple[str, int]


class Measurement(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None


class Trial(NamedTuple):
    """`history` has each revision's runs, oldest first. Neither it nor `after` is empty.

    `after` is compared with `reference`, or else with the level since the history's last step.
    """

    history: Mapping[str, Sequence[Measurement]]
    after: Sequence[Measurement]
    direction: Direction = "lower"
    reference: Sequence[Measurement] = ()


class Outcome(NamedTuple):
    """`change` is the fraction by which `after` is worse, and `net` that without the suite's shift.

    `baseline` are the revisions that `before` is the level of. `noise` is a typical deviation.
    """

    verdict: Verdict
    before: float
    after: float
    change: float | None
    baseline: Sequence[str]
    net: float | None = None
    noise: float | None = None


class Shift(NamedTuple):
    """What a whole suite shares, as a fraction. `is_doubtful` if it may or may not be worse."""

    verdict: Verdict
    change: float
    is_doubtful: bool


def judge_suite(trials: Sequence[Trial], threshold: float) -> tuple[list[Outcome], Shift | None]:
    """One outcome for each trial. `threshold` is a fraction."""
    pasts = {n: _Past(trial, threshold) for n, trial in enumerate(trials) if _has_logs(trial)}
    shared = _shared([past.residuals for past in pasts.values()])
    for past in pasts.values():
        past.leave_out(shared)
    now = _shared([past.excesses() for past in pasts.values()])
    shift = None
    if now:
        direction = mode(trial.direction for trial in trials)
        shift = _judge_shift(list(now.values()), list(shared.values()), threshold, direction)
    outcomes = [
        pasts[n].outcome(now, shift) if n in pasts else _without_logs(trial, threshold)
        for n, trial in enumerate(trials)
    ]
    return outcomes, shift


def worsening(before: float, after: float, direction: Direction) -> float | None:
    if before == after:
        return 0.0
    change = sign_of(direction) * (after - before) / abs(before) if before else math.inf
    return round(change, 9) if math.isfinite(change) else None


def _has_logs(trial: Trial) -> bool:
    sides = (*trial.history.values(), trial.after, trial.reference)
    return all(run.value > 0 for side in sides for run in side)


def _shared(benchmarks: list[dict[_Job, float]]) -> dict[_Job, float]:
    """For each job, the median over the benchmarks. What only half of them did is not shared."""
    by_job = defaultdict(list)
    for values in benchmarks:
        for job, value in values.items():
            by_job[job].append(value)
    return {
        job: median([median_low(found), median_high(found), 0])
        for job, found in by_job.items()
        if len(found) >= _SMALLEST_SUITE
    }


@lru_cache(4096)
def _changes(values: tuple[float, ...], runs: tuple[int, ...], threshold: float) -> list[int]:
    """The steps. A clear optimisation is one at once, as is a level with most of the runs."""
    steps = steps_in(values, threshold)
    if not (recent := recent_change(values, steps, threshold)):
        return steps
    start, seen = steps[-1] if steps else 0, sum(runs[recent:])
    level = median(values[start:recent])
    # One lucky run is no optimisation, or the next commit would be blamed for ordinary luck.
    luck = max(_UNKNOWN_REACH / seen, _MARGIN_OF_ONE * (level - min(values[start:recent])) / seen)
    is_step = level - values[-1] > luck or seen >= sum(runs[start:recent])
    return [*steps, recent] if is_step else steps


def _agreed(values: Sequence[float]) -> float:
    """What both of two runs exceed, or two thirds of more. One slow run is often only a spike."""
    return sorted(values)[len(values) // 3]


def _verdict(
    excesses: Sequence[float], past: Sequence[float], least: float, margin: float
) -> Verdict | None:
    """Whether the runs agree on more than `least`, and than nearly all of the `past` did."""
    for verdict, sign in (("regression", 1), ("improvement", -1)):
        ordered = sorted(sign * residual for residual in past)
        reach = ordered[int(0.95 * (len(ordered) - 1))] if ordered else 0
        reach = min(reach, 2 * believable(len(past)))
        if _agreed([sign * excess for excess in excesses]) > max(least, margin * reach):
            return "regression" if verdict == "regression" else "improvement"
    return None


def _judge_shift(
    now: list[float], past: list[float], threshold: float, direction: Direction
) -> Shift:
    """Runs of one job share their machine, so here a second one is no second opinion."""
    least, either_way = math.log1p(threshold), [abs(shift) for shift in past]
    floor = max(least, _UNKNOWN_REACH / max(1, len(past)))
    verdict = _verdict(now, [*either_way, *(-s for s in either_way)], floor, _MARGIN_OF_ONE)
    verdict = verdict or ("inconclusive" if max(map(abs, now)) > least else "unchanged")
    # On a machine that is at times much faster, a faster suite may hide slower code.
    may_be_worse = max(now) > least or max(either_way, default=0) > least
    return Shift(
        verdict, fraction(median(now), direction) or 0, verdict == "inconclusive" and may_be_worse
    )


def fraction(log: float, direction: Direction) -> float | None:
    """The worsening that a signed logarithm stands for."""
    return worsening(1, math.exp(min(sign_of(direction) * log, 700)), direction)


class _Past:
    """One benchmark's history, as levels and each run's distance from its level."""

    def __init__(self, trial: Trial, threshold: float) -> None:
        self._trial, self._threshold, self._sign = trial, threshold, sign_of(trial.direction)
        logs = {name: self._logs(runs) for name, runs in trial.history.items()}
        values = tuple(map(median, logs.values()))
        steps = _changes(values, tuple(map(len, logs.values())), threshold)
        levels = levels_of(values, steps)
        self.residuals = {
            (name, number): log - levels[bisect(steps, at)]
            for at, (name, runs) in enumerate(logs.items())
            for number, log in enumerate(runs[:_RUNS_OF_EACH])
        }
        self._known = max(1, len(self.residuals) - len(steps))
        self._baseline = list(logs)[steps[-1] if steps else 0 :]
        self._level = levels[-1]

    def _logs(self, runs: Sequence[Measurement]) -> list[float]:
        return [self._sign * math.log(run.value) for run in runs]

    def leave_out(self, shared: Mapping[_Job, float]) -> None:
        self.residuals = {job: own - shared.get(job, 0) for job, own in self.residuals.items()}
        recent = set(self._baseline[-WINDOW // 2 :])
        self._level += median(own for (name, _), own in self.residuals.items() if name in recent)
        if self._trial.reference:
            self._level = median(self._logs(self._trial.reference))

    def excesses(self) -> dict[_Job, float]:
        return {("", n): log - self._level for n, log in enumerate(self._logs(self._trial.after))}

    def outcome(self, now: Mapping[_Job, float], shift: Shift | None) -> Outcome:
        trial, threshold = self._trial, self._threshold
        before = float(f"{math.exp(self._sign * self._level):.12g}")
        after = median(run.value for run in trial.after)
        change = worsening(before, after, trial.direction)
        # A shift beyond the machine's usual ones is the code's doing, and stays in.
        is_real = shift is not None and shift.verdict in ("regression", "improvement")
        raw = self.excesses()
        net = [own - (0 if is_real else now.get(job, 0)) for job, own in raw.items()]
        past = list(self.residuals.values())
        margin = _MARGIN if len(net) > 1 and not trial.reference else _MARGIN_OF_ONE
        verdict = _verdict(net, past, self._least(), margin)
        changes = [worsening(before, run.value, trial.direction) or 0 for run in trial.after]
        # A benchmark that only stayed behind while the rest gained has not got worse.
        is_seen = {"regression": max(changes) > threshold, "improvement": -min(changes) > threshold}
        if verdict is None or not is_seen[verdict]:
            verdict = "inconclusive" if change is None or abs(change) > threshold else "unchanged"
        # A spike like those of the past is no cause for doubt, if another run shows none.
        if verdict == "inconclusive" and min(changes) < threshold < (change or 0):
            verdict = "unchanged" if max(net) <= max(past) else verdict
        if verdict == "inconclusive" and shift and is_real and shift.change * (change or 0) > 0:
            verdict = shift.verdict
        relative = fraction(median(net), trial.direction)
        noise = 1.4826 * median(map(abs, past)) if self._known > 2 else None
        return Outcome(verdict, before, after, change, self._baseline, relative, noise)

    def _least(self) -> float:
        """No change counts within the threshold, the runs' own intervals, or unknown noise."""
        trial = self._trial
        earlier = trial.reference or trial.history[self._baseline[-1]]
        widths = [_half_width(trial.after), _half_width(earlier)]
        unknown = _UNKNOWN_REACH / self._known / (1 if None in widths else 2)
        before = (widths[1] or 0) / (1 if trial.reference else len(self._baseline))
        return max(math.log1p(self._threshold), unknown, (widths[0] or 0) + before)


def _half_width(runs: Sequence[Measurement]) -> float | None:
    widths = [
        math.log1p((high - low) / value / 2)
        for value, low, high in runs
        if low is not None and high is not None
    ]
    return median(widths) / math.sqrt(len(runs)) if widths else None


def _without_logs(trial: Trial, threshold: float) -> Outcome:
    """With a zero or less among the values, a regression is every run worse than every baseline."""
    sign, history = sign_of(trial.direction), trial.history
    usual = {name: median(run.value for run in runs) for name, runs in history.items()}
    last, baseline = list(usual.values())[-1], list(usual)
    # A count that was brought to zero has that as its level.
    if last == 0:
        baseline = list(takewhile(lambda name: usual[name] == 0, reversed(baseline)))[::-1]
    earlier = trial.reference or [run for name in baseline for run in history[name]]
    old, new = ([run.value for run in side] for side in (earlier, trial.after))
    before, after = median(old), median(new)
    change = worsening(before, after, trial.direction)
    verdict: Verdict = "unchanged"
    if change is None or abs(change) > threshold:
        verdict = "inconclusive"
        if min(sign * value for value in new) > max(sign * value for value in old):
            verdict = "regression"
        elif max(sign * value for value in new) < min(sign * value for value in old):
            verdict = "improvement"
    return Outcome(verdict, before, after, change, baseline)
