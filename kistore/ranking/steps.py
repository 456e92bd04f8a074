"""Where a benchmark's level changed for good.

Values here are logarithms, one for each revision, oldest first, and signed so that more is worse.
docs/regressions.md has the method, and how often it is right.
"""

import heapq
import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

# A step is this many standard errors. Noise drifts, so more values than this tell no more.
_SURE, _INDEPENDENT = 4, 40
# The noise that is assumed until it is seen, and how many values that guess is worth.
_USUAL_NOISE, _USUAL_WEIGHT = 0.02, 3
# A level has lasted after an eighth of the history, or this many revisions.
_LONG_ENOUGH = 10
_SMOOTHED_OVER = 4


def believable(count: int) -> float:
    """The most noise that so many values can show. Wild swings among few are the code's doing."""
    return _USUAL_NOISE * count


def _lasting(count: int) -> int:
    return min(_LONG_ENOUGH, count // 8)


def noise_of(values: Sequence[float]) -> float:
    """About one standard deviation. Noise goes both ways, so an optimisation is none."""
    moves = sorted(b - a for a, b in zip(values, values[1 + (len(values) > 8) :], strict=False))
    outer = int(len(moves) * 0.15)
    seen = max(0, min(moves[-1 - outer], -moves[outer])) / math.sqrt(2) if moves else 0
    seen = min(seen, believable(len(values)))
    assumed = _USUAL_WEIGHT * _USUAL_NOISE**2
    return math.sqrt((len(moves) * seen**2 + assumed) / (len(moves) + _USUAL_WEIGHT))


class _Test:
    def __init__(self, values: Sequence[float], threshold: float) -> None:
        self.noise, self._least = noise_of(values), math.log1p(threshold)

    def strength(self, gap: float, one: int, other: int) -> float:
        """From 1 on, two levels differ by more than the threshold, and than chance explains.

        `one` and `other` are how many values each level has.
        """
        error = self.noise * math.sqrt(1 / min(one, _INDEPENDENT) + 1 / min(other, _INDEPENDENT))
        return abs(gap) / max(self._least, _SURE * error)


def steps_in(values: Sequence[float], threshold: float) -> list[int]:
    """The position of the first value after each step."""
    test = _Test(values, threshold)
    steps = _candidates(_without_spikes(values), test)
    while steps:
        steps = _placed(values, steps)
        weak = _weakest(_strengths(values, steps, test))
        if not weak:
            break
        steps = [step for number, step in enumerate(steps) if number not in weak]
    return steps


def recent_change(values: Sequence[float], steps: Sequence[int], threshold: float) -> int | None:
    """Where the last few values left the level of all since the last step. It may yet not last."""
    level = values[steps[-1] if steps else 0 :]
    least = max(math.log1p(threshold), _SURE * noise_of(values))
    for count in range(min(_LONG_ENOUGH, len(level) - 1), 0, -1):
        old, new = level[:-count][-_INDEPENDENT:], level[-count:]
        centre = median(old)
        is_above = min(new) > max(max(old), centre + least)
        if is_above or max(new) < min(min(old), centre - least):
            return len(values) - count
    return None


def levels_of(values: Sequence[float], steps: Sequence[int]) -> list[float]:
    """The median before the first step, and after each."""
    return [median(values[start:end]) for start, end in pairwise([0, *steps, len(values)])]


def _without_spikes(values: Sequence[float]) -> list[float]:
    """A running median, which leaves the edge of a step where it is."""
    widest = min(_SMOOTHED_OVER, max(1, _lasting(len(values)) - 1))
    reaches = (min(widest, at, len(values) - 1 - at) for at in range(len(values)))
    return [sorted(values[at - n : at + n + 1])[n] for at, n in enumerate(reaches)]


def _candidates(values: Sequence[float], test: _Test) -> list[int]:
    """Each value starts as a level of its own, and the two most alike are joined while any are."""
    count, sizes, totals = len(values), [1] * len(values), list(values)
    before, after = list(range(-1, count - 1)), list(range(1, count + 1))

    def pair(left: int) -> tuple[float, int, int, int]:
        right = after[left]
        gap = totals[left] / sizes[left] - totals[right] / sizes[right]
        return test.strength(gap, sizes[left], sizes[right]), left, sizes[left], sizes[right]

    pending = sorted(map(pair, range(count - 1)))
    while pending and pending[0][0] < 1:
        _, left, *was = heapq.heappop(pending)
        if (right := after[left]) == count or was != [sizes[left], sizes[right]]:
            continue  # One of the two has been joined to another since.
        sizes[left], sizes[right] = sum(was), 0
        totals[left] += totals[right]
        after[left] = after[right]
        if after[left] < count:
            before[after[left]] = left
            heapq.heappush(pending, pair(left))
        if before[left] >= 0:
            heapq.heappush(pending, pair(before[left]))
    return [at for at in range(1, count) if sizes[at]]


def _placed(values: Sequence[float], steps: list[int]) -> list[int]:
    """Each step where the fewest values are nearer the level on its other side."""
    edges = [0, *steps, len(values)]
    for number in range(1, len(edges) - 1):
        start, at, end = edges[number - 1 : number + 2]
        old, new = median(values[start:at]), median(values[at:end])
        cost, best = 0.0, (math.inf, 0, at)
        for place in range(start + 1, end):
            cost += abs(values[place - 1] - old) - abs(values[place - 1] - new)
            best = min(best, (cost, abs(place - at), place))
        edges[number] = best[2]
    return edges[1:-1]


def _strengths(values: Sequence[float], steps: list[int], test: _Test) -> list[float]:
    """As the test has it, but below 1 beside a level that did not last."""
    sizes = [end - start for start, end in pairwise([0, *steps, len(values)])]
    gaps = [new - old for old, new in pairwise(levels_of(values, steps))]
    lasting = _lasting(len(values))

    def is_passing(level: int, gap: float) -> bool:
        # One on the way from a level to the next is two changes in a row, however short.
        if 0 < level < len(steps) and gaps[level - 1] * gaps[level] > 0:
            return sizes[level] < lasting and abs(gap) < 2 * _SURE * test.noise
        return sizes[level] < max(lasting, 2 if level else 1)

    found = []
    for number, gap in enumerate(gaps):
        strength = test.strength(gap, sizes[number], sizes[number + 1])
        is_spike = is_passing(number, gap) or is_passing(number + 1, gap)
        found.append(-1 / (1 + strength) if is_spike else strength)
    return found


def _weakest(strengths: list[float]) -> set[int]:
    """The failing steps that are weaker than their neighbours, whose strength dropping changes."""
    padded = [math.inf, *strengths, math.inf]
    return {
        n for n, own in enumerate(strengths) if own < min(1, padded[n]) and own <= padded[n + 2]
    }
