"""Measuring two checkouts in turn, until the verdict is clear."""

import random
from collections import defaultdict
from typing import NamedTuple

from kistore.formats.batch import Batch
from kistore.measuring.harness import Harness
from kistore.measuring.samples import Sample, samples_in
from kistore.progress import Progress
from kistore.ranking.paired import Paired, judge_pairs

USUAL_LIMIT = 30
# From here on it stops if every verdict is clear; and from here on, if a regression is.
_FEWEST, _ENOUGH_TO_FAIL = 5, 12

# One benchmark's old and new sample in each round that has both.
_Pairs = list[tuple[Sample, Sample]]


class Rounds(NamedTuple):
    """`judged` is by the digests of the new side's runs."""

    old: list[Batch]
    new: list[Batch]
    judged: dict[str, Paired]


def in_turn(old: Harness, new: Harness, limit: int, threshold: float, progress: Progress) -> Rounds:
    found, pairs = Rounds([], [], {}), defaultdict[object, _Pairs](list)
    turns = [(old, found.old), (new, found.new)]
    for number in range(1, limit + 1):
        progress("Measuring both in turn", number - 1, None)
        # Each goes first equally often, in no pattern that a periodic load could follow.
        turns = random.sample(turns, 2) if number % 2 else turns[::-1]
        for harness, batches in turns:
            batches.append(harness.measure())
        earlier = {_identity(sample): sample for sample in samples_in(found.old[-1])}
        for sample in samples_in(found.new[-1]):
            if (other := earlier.get(_identity(sample))) and None not in (
                other.value,
                sample.value,
            ):
                pairs[_identity(sample)].append((other, sample))
        judged = [(own, _judged(own, threshold, len(pairs))) for own in pairs.values()]
        found.judged.update({sample.run: verdict for own, verdict in judged for _, sample in own})
        verdicts = {verdict.verdict for _, verdict in judged}
        if number >= _FEWEST and "inconclusive" not in verdicts:
            break
        if number >= _ENOUGH_TO_FAIL and "regression" in verdicts:
            break
    return found


def _identity(sample: Sample) -> object:
    return sample.work, sample.environment, sample.metric


def _judged(pairs: _Pairs, threshold: float, suite: int) -> Paired:
    metric = pairs[0][1].metric
    assert metric
    values = [(old.best or 0, new.best or 0) for old, new in pairs]
    return judge_pairs(values, metric.direction, threshold, suite)
