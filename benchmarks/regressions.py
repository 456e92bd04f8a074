"""How often the regression gate is right, on simulated suites.

python -m benchmarks.regressions [SUITES]
"""

import math
import random
import sys
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from kistore.ranking.regression import Measurement, Trial, judge_suite

BENCHMARKS, HISTORY, NOISE, SLOWDOWN, THRESHOLD = 100, 20, 0.02, 0.10, 0.05

Noise = Callable[[random.Random], float]
Gate = Callable[[list[Trial]], list[str]]

# Each has mean 0 and standard deviation 1.
NOISES: dict[str, Noise] = {
    "normal": lambda rng: rng.gauss(0, 1),
    "gamma, skew 1": lambda rng: (rng.gammavariate(4, 1) - 4) / 2,
    "log-normal, skew 1.75": lambda rng: (
        (rng.lognormvariate(-0.125, 0.5) - 1) / math.sqrt(math.expm1(0.25))
    ),
    "exponential, skew 2": lambda rng: rng.expovariate(1) - 1,
}


class Rates(NamedTuple):
    false_alarms: float
    caught: float
    caught_or_inconclusive: float
    unchanged_inconclusive: float


def check(trials: list[Trial]) -> list[str]:
    return [outcome.verdict for outcome in judge_suite(trials, THRESHOLD)]


def fixed(trials: list[Trial]) -> list[str]:
    """The threshold alone, against the previous run."""
    ratios = (fmean(r.value for r in trial.after) / trial.before[-1].value for trial in trials)
    return ["regression" if ratio > 1 + THRESHOLD else "unchanged" for ratio in ratios]


def simulate(gate: Gate, noise: Noise, runs: int, suites: int, seed: int = 1) -> Rates:
    """Each suite is judged unchanged, then with one benchmark slowed: the hardest case."""
    rng = random.Random(seed)

    def readings(count: int, level: float) -> list[Measurement]:
        return [Measurement(level * (1 + NOISE * noise(rng))) for _ in range(count)]

    seen = []
    for _ in range(suites):
        levels = [10 ** rng.uniform(3, 7) for _ in range(BENCHMARKS)]
        trials = [Trial(readings(HISTORY, level), readings(runs, level)) for level in levels]
        same = gate(trials)
        trials[0] = trials[0]._replace(after=readings(runs, levels[0] * (1 + SLOWDOWN)))
        slowed = gate(trials)[0]
        noticed = slowed in ("regression", "inconclusive")
        unsure = same.count("inconclusive") / BENCHMARKS
        seen.append(("regression" in same, slowed == "regression", noticed, unsure))
    return Rates(*map(fmean, zip(*seen, strict=True)))


def main(suites: int = 500) -> None:
    for name, noise in NOISES.items():
        for gate in (check, fixed):
            for runs in (1, 2):
                rates = " | ".join(f"{rate:.1%}" for rate in simulate(gate, noise, runs, suites))
                print(f"| {name} | {gate.__name__} | {runs} | {rates} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
