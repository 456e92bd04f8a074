"""Which of an operation's workloads lie along one axis, so that a line may join them."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import orjson

from kistore.manifests.canonical import Json, dig
from kistore.manifests.naming import axes_text

# Axes that name or repeat a case, and say nothing of its size.
_INCIDENTAL = re.compile(
    r"(.*_)?(rng|id|idx|index|uid|hash)|.*seed.*|random_state"
    r"|(trial|run|rep|repeat|repetition|attempt|round|case|test|sample|iteration|device)(_no)?"
)
_MOST_SWEEPS = 8


class Sweep(NamedTuple):
    """`places` give each workload's value on the first of `axes`; the others rise with it.
    `fixed` is what tells it from the other sweeps."""

    axes: list[str]
    places: dict[str, int]
    fixed: str = ""

    @property
    def against(self) -> str:
        first, *others = self.axes
        return f"{first} (with {', '.join(others)})" if others else first


def sweeps_in(specs: Mapping[str, Json]) -> list[Sweep]:
    """The fewest that there can be, of workloads by digest. Those that fit none are left out,
    and there are none if the workloads are scattered."""
    bundles = _bundles(specs)
    splits = [_split(specs, bundle, bundles) for bundle in bundles]
    best = min(filter(None, splits), key=len, default=[])
    found = [sweep for sweep in best if len(sweep.places) > 1]
    return found if len(found) <= _MOST_SWEEPS and 2 * len(best) <= len(specs) else []


def widest_axis(specs: Mapping[str, Json]) -> Sweep | None:
    """Every workload, on the axis with the most values. They may differ in anything else."""
    bundle = next(iter(_bundles(specs)), None)
    return Sweep(bundle, _column(specs, bundle[0])) if bundle else None


def workload_labels(specs: Mapping[str, Json]) -> dict[str, str]:
    """By the axes in which they differ; by a seed or the like only if nothing else will do."""
    every = [spec["axes"] for spec in specs.values()]
    names = {name for axes in every for name in axes}
    varying = {name for name in names if len({axes.get(name) for axes in every}) > 1} or names

    def by(kept: set[str]) -> dict[str, str]:
        return {
            digest: axes_text({name: n for name, n in spec["axes"].items() if name in kept})
            for digest, spec in specs.items()
        }

    labels = by({name for name in varying if not _INCIDENTAL.fullmatch(name)})
    return labels if len(set(labels.values())) == len(labels) else by(varying)


def _column(specs: Mapping[str, Json], axis: str) -> dict[str, int]:
    return {digest: spec["axes"][axis] for digest, spec in specs.items()}


def _bundles(specs: Mapping[str, Json]) -> list[list[str]]:
    """The sizes that vary, with those that rise together as one. The most values come first."""
    shared = set.intersection(*(set(spec["axes"]) for spec in specs.values())) if specs else set()
    bundles = defaultdict(list)
    for axis in sorted(axis for axis in shared if not _INCIDENTAL.fullmatch(axis)):
        values = _column(specs, axis).values()
        order = {value: number for number, value in enumerate(sorted(set(values)))}
        if len(order) > 1:
            bundles[tuple(order[value] for value in values)].append(axis)
    return [bundles[orders] for orders in sorted(bundles, key=max, reverse=True)]


def _split(specs: Mapping[str, Json], bundle: list[str], bundles: list[list[str]]) -> list[Sweep]:
    """Into sets that differ only along `bundle`; nothing if two of a set would share a place."""
    others = [axis for other in bundles if other != bundle for axis in other]
    alike = defaultdict(list)
    for digest, spec in sorted(specs.items(), key=lambda item: item[1]["axes"][bundle[0]]):
        alike[tuple(spec["axes"][axis] for axis in others), _likeness(spec, bundle)].append(digest)
    found = []
    for (values, _), digests in sorted(alike.items()):
        places = {digest: specs[digest]["axes"][bundle[0]] for digest in digests}
        if any(one == other for one, other in pairwise(places.values())):
            return []
        found.append(Sweep(bundle, places, axes_text(dict(zip(others, values, strict=True)))))
    # Sweeps that differ in something other than an axis could not be told apart by a heading.
    return found if len({sweep.fixed for sweep in found}) == len(found) else []


def _likeness(spec: Json, bundle: list[str]) -> bytes:
    """All that makes a workload what it is, but for its size along `bundle`."""
    axes = {a: v for a, v in spec["axes"].items() if not (a in bundle or _INCIDENTAL.fullmatch(a))}
    tensors = {
        name: (tensor["dtype"], dig(tensor, "data", "generator"))
        for name, tensor in spec["tensors"].items()
    }
    facts = repr(sorted(axes.items())), tensors, spec.get("scalars"), spec["correctness"]
    return orjson.dumps(facts)
