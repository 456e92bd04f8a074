"""What runs and groups are called."""

from collections import Counter
from collections.abc import Callable, Iterable

from kistore.cache.rows import GroupRow, RunRow
from kistore.manifests import kinds
from kistore.manifests.canonical import dig, short
from kistore.manifests.naming import abbreviated
from kistore.manifests.units import unit_of
from kistore.query.snapshot import Snapshot
from kistore.ranking.measurement import metric_from_key


def contender_title(snapshot: Snapshot, run: RunRow) -> str:
    """What a run is called among its rivals: its implementation, else its own title."""
    label = snapshot.label(run.implementation)
    is_known = "name" in label or "title" in label or snapshot.stored(run.implementation)
    if is_known or "name" not in snapshot.label(run.digest):
        return snapshot.title(run.implementation, kinds.IMPLEMENTATION)
    return snapshot.title(run.digest, kinds.RUN)


def contender_titles(snapshot: Snapshot, runs: Iterable[RunRow]) -> dict[str, str]:
    """By implementation. Those of one name are told apart by their revisions."""
    from kistore.query.timeline.revisions import revision_in

    def at_revision(digest: str, title: str) -> str:
        revision = revision_in(dig(snapshot.spec(digest), "projectRevision") or {})
        name = abbreviated(str(revision)) if revision else ""
        return title if name in title else f"{title} @ {name}"

    examples = {run.implementation: run for run in runs}
    snapshot.stored.load(examples)
    snapshot.label.load(examples)
    titles = {digest: contender_title(snapshot, run) for digest, run in examples.items()}
    return unique(_amended(titles, at_revision))


def unique(titles: dict[str, str]) -> dict[str, str]:
    """Titles by digest, with the digest added to any that is shared."""
    return _amended(titles, lambda digest, title: f"{title} ({short(digest)[:8]})")


def _amended(titles: dict[str, str], amend: Callable[[str, str], str]) -> dict[str, str]:
    uses = Counter(titles.values())
    return {key: amend(key, title) if uses[title] > 1 else title for key, title in titles.items()}


def measure_of(group: GroupRow) -> str:
    """Such as "latency median"; with the unit if that is not a time."""
    if (metric := metric_from_key(group.metric)) is None:
        return "nothing measured"
    name = f"{metric.name} {metric.statistic}".removesuffix(" reported").replace("_", " ")
    unit = "" if metric.unit == "ns" else unit_of(metric.unit).symbol
    return f"{name} in {unit}" if unit else name


def suite_note(snapshot: Snapshot, group: GroupRow) -> str | None:
    """What a suite's value is, so that it is not taken for one shape's."""
    spec = snapshot.spec(group.workload)
    if not spec or "cases" not in spec:
        return None
    statistic, cases = spec["aggregation"]["statistic"].replace("_", " "), len(spec["cases"])
    return f"{statistic} over a suite of {cases:,} case{'s' if cases > 1 else ''}"


def group_title(snapshot: Snapshot, group: GroupRow) -> str:
    workload = snapshot.title(group.workload, kinds.WORKLOAD)
    operation = snapshot.title(group.operation, kinds.OPERATION) if group.operation else ""
    return workload if operation in workload else f"{operation} · {workload}"


def run_title(snapshot: Snapshot, group: GroupRow, run: RunRow) -> str:
    title: str | None = snapshot.label(run.digest).get("title")
    if title:
        return title
    implementation = snapshot.title(run.implementation, kinds.IMPLEMENTATION)
    return f"{implementation} · {group_title(snapshot, group)}"
