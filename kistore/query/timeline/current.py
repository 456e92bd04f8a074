"""Which runs are of their series' current revision."""

from collections import defaultdict
from collections.abc import Sequence

from kistore.cache.rows import RunRow
from kistore.query.snapshot import Snapshot
from kistore.query.timeline.benchmarks import spelled_alike
from kistore.query.timeline.readings import Reader
from kistore.query.timeline.revisions import Revisions
from kistore.query.titles import contender_title


def current_runs(
    snapshot: Snapshot, runs: Sequence[RunRow]
) -> tuple[dict[str, list[RunRow]], list[str]]:
    """By series; and a caveat for each series that has no revision on its main branch."""
    rows, in_group, reader = {run.digest: run for run in runs}, defaultdict(list), Reader(snapshot)
    for run in runs:
        in_group[run.grp].append(run)
    groups = snapshot.tables.groups_among(in_group)
    owned, in_series = defaultdict(list), defaultdict(list)
    for reading in spelled_alike([r for g in groups for r in reader.of_group(g, in_group[g.id])]):
        owned[reading.owner].append(reading)
        in_series[reading.place.series].append(reading)
    projects = {owner: Revisions(own, snapshot.checkouts) for owner, own in owned.items()}
    found, caveats = {}, []
    for series, readings in in_series.items():
        revisions = projects[readings[0].owner]
        current = revisions.current(reading.revision for reading in readings)
        # Runs that state no revision are not known to differ in it.
        found[series] = [
            rows[r.run]
            for r in readings
            if r.revision == current or not (current.is_stated or r.revision.is_stated)
        ]
        if current.edits is not None:
            title = contender_title(snapshot, found[series][0])
            caveats.append(f"{title} is current until its commit, or a later one, is measured.")
        if not revisions.is_on_main(current):
            title = contender_title(snapshot, found[series][0])
            caveats.append(f"{title} is not on {revisions.main}, where nothing of it was measured.")
    return found, caveats
