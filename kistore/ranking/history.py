"""How the best result in one group moved over time."""

from collections.abc import Sequence

from kistore.manifests.units import Direction
from kistore.ranking.measurement import sign_of
from kistore.ranking.ranks import C


def records(runs: Sequence[C], direction: Direction) -> list[C]:
    """Of eligible `runs`, those that strictly beat every earlier one, oldest first.

    Within one instant the best comes first, so an instant sets at most one record.
    """
    sign = sign_of(direction)
    found: list[C] = []
    for run in sorted(runs, key=lambda run: (run.moment, sign * run.value, run.digest)):
        if not found or sign * run.value < sign * found[-1].value:
            found.append(run)
    return found
