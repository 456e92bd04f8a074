"""The best kernel for each operation. Values never meet across groups: only wins are added up."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from kistore.cache.rows import GroupRow
from kistore.manifests import kinds
from kistore.manifests.canonical import dig
from kistore.query.coverage.contests import Contest, Kernel, Scores, contests
from kistore.query.coverage.names import hardware_of, key_of
from kistore.query.snapshot import Snapshot
from kistore.query.titles import group_title
from kistore.results.coverage import BestKernel


def by_operation(snapshot: Snapshot, groups: Iterable[int]) -> list[list[GroupRow]]:
    """The groups of each operation, hardware and metric, in the order of families and titles."""
    found = defaultdict(list)
    for group in snapshot.tables.groups_among(groups):
        hardware = key_of(hardware_of(snapshot, group.environment))
        found[group.operation or group.workload, hardware, group.metric].append(group)

    def order(key: tuple[str, str, str]) -> tuple[str, ...]:
        first = found[key][0]
        return family_of(snapshot, first) or "", operation_title(snapshot, first).casefold(), *key

    return [found[key] for key in sorted(found, key=order)]


def family_of(snapshot: Snapshot, group: GroupRow) -> str | None:
    return dig(snapshot.spec(group.operation), "family") if group.operation else None


def operation_title(snapshot: Snapshot, group: GroupRow) -> str:
    if group.operation is None:
        return group_title(snapshot, group)
    return snapshot.title(group.operation, kinds.OPERATION)


def best_kernels(snapshot: Snapshot, operations: Sequence[list[GroupRow]]) -> list[BestKernel]:
    """`operations` are lists of `by_operation`, whose groups each have a ranked run."""
    held = contests(snapshot, (group.id for groups in operations for group in groups))
    return [_best_kernel(snapshot, groups, islice(held, len(groups))) for groups in operations]


def _best_kernel(snapshot: Snapshot, groups: list[GroupRow], held: Iterable[Contest]) -> BestKernel:
    scores, contested = Scores(), 0
    # For each kernel, the record with most rivals; of those the last, which is the largest shape.
    examples: dict[Kernel, Contest] = {}
    for contest in held:
        scores.add(contest.entrants, contest.holders)
        contested += contest.is_contested
        for kernel in contest.holders:
            if len(contest.entrants) >= len(examples.get(kernel, contest).entrants):
                examples[kernel] = contest
    by_kernel = scores.leaders()
    leaders = list(by_kernel.values())
    top = leaders[0].wins, leaders[0].ties
    best = [one for one in leaders if contested and (one.wins, one.ties) == top]
    return BestKernel(
        operation=groups[0].operation,
        title=operation_title(snapshot, groups[0]),
        family=family_of(snapshot, groups[0]),
        hardware=hardware_of(snapshot, groups[0].environment),
        groups=len(groups),
        contested=contested,
        best=best,
        others=leaders[len(best) :],
        example=examples[next(iter(by_kernel))].record(),
    )
