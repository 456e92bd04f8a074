"""The order in which cohorts are listed."""

from collections.abc import Iterable

from kistore.cache.coverage import CohortTally
from kistore.manifests import kinds
from kistore.query.snapshot import Snapshot


def in_order(snapshot: Snapshot, cohorts: Iterable[CohortTally]) -> list[CohortTally]:
    """By title, size and GPU, then the newest round first. Their values are not comparable."""

    def order(one: CohortTally) -> tuple[str, str, str, int, str]:
        load = one.benchmark or snapshot.title(one.workload, kinds.SERVING_WORKLOAD)
        model = snapshot.title(one.model, kinds.MODEL)
        return model.casefold(), load, one.scenario or "", one.gpus, one.accelerator

    return sorted(sorted(cohorts, key=lambda one: (one.version, one.key), reverse=True), key=order)


def keys_in_order(snapshot: Snapshot, cohorts: Iterable[CohortTally]) -> list[str]:
    return list(dict.fromkeys(one.key for one in in_order(snapshot, cohorts)))
