"""Which revisions a new one is judged against."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from kistore.errors import NotFoundError, StoreError
from kistore.git.checkouts import Checkouts
from kistore.git.commit_graph import CommitGraph
from kistore.query.timeline.benchmarks import Benchmark
from kistore.query.timeline.readings import Reading
from kistore.query.timeline.revisions import Revision, Revisions
from kistore.ranking.regression import WINDOW

_DEEPEN = "fetch the whole history (`git fetch --unshallow`, or fetch-depth: 0)"

Earlier = Callable[[Benchmark, Revision], Iterator[Revision]]


class Pinned(NamedTuple):
    """A chosen baseline: the runs that `holds`. `run` is the one that was named, if any."""

    holds: Callable[[Reading], bool]
    run: str | None = None


def history_of(
    benchmark: Benchmark, earlier: Iterator[Revision], accepted: set[str]
) -> dict[Revision, list[Reading]]:
    """Oldest first, and back to the last accepted slowdown. `earlier` is newest first."""
    found = []
    for revision in islice(earlier, WINDOW):
        found.append(revision)
        if any(reading.run in accepted for reading in benchmark.at[revision]):
            break
    return {revision: benchmark.measured[revision] for revision in reversed(found)}


class Base:
    """The revisions behind the point where a commit left a branch."""

    def __init__(self, checkouts: Checkouts, name: str) -> None:
        self._name = name
        having = [graph for graph in checkouts.graphs if graph.repo.resolve(name)]
        self._usual = having[0] if having else self._refuse(checkouts.graphs[0])
        self._forks: dict[Revisions, _Forks] = {}
        self._known: dict[Benchmark, list[Revision]] = {}

    def _refuse(self, graph: CommitGraph) -> CommitGraph:
        advice = _DEEPEN if graph.shallow else "name the code's repository with --checkout"
        raise NotFoundError(
            f'--base "{self._name}" names no commit in {graph.repo.directory}: {advice}'
        )

    def earlier(self, benchmark: Benchmark, revision: Revision) -> Iterator[Revision]:
        revisions = benchmark.revisions
        if not revision.is_stated and not any(r.is_stated for r in benchmark.measured):
            return benchmark.before(revision)
        if revisions not in self._forks:
            graph = revisions.graph or self._usual
            base = graph.repo.resolve(self._name)
            self._forks[revisions] = _Forks(
                graph if base else self._refuse(graph), base or "", revisions
            )
        forks = self._forks[revisions]
        if benchmark not in self._known:
            self._known[benchmark] = forks.known_among(benchmark)
        return forks.behind(revision, benchmark, self._known[benchmark])


class _Forks:
    def __init__(self, graph: CommitGraph, base: str, revisions: Revisions) -> None:
        self._graph, self._head = graph, graph.repo.resolve("HEAD") or base
        self._commits = graph.commits_of(r.name for r in revisions.ordered if r.is_stated)
        graph.load([base, *self._commits.values(), self._head])
        self._forks = graph.forks_from(base)

    def _position(self, revision: Revision) -> int:
        return self._graph.position[self._commits[revision.name]]

    def known_among(self, benchmark: Benchmark) -> list[Revision]:
        known = (r for r in benchmark.measured if r.edits is None and r.name in self._commits)
        return sorted(known, key=self._position)

    def behind(
        self, revision: Revision, benchmark: Benchmark, known: list[Revision]
    ) -> Iterator[Revision]:
        graph, tip = self._graph, self._commits.get(revision.name, self._head)
        if not (fork := self._forks.get(tip)):
            advice = f"; this clone is shallow, so {_DEEPEN}" if graph.shallow else ""
            raise StoreError(f"--base and {tip} have no common ancestor{advice}")
        if graph.shallow and not graph.shallow.isdisjoint(graph.behind([fork])):
            self._refuse_if_unsure(fork, revision, benchmark)
        end = bisect_right(known, graph.position[fork], key=self._position)
        for older in (known[at] for at in range(end - 1, -1, -1)):
            if older != revision and graph.is_ancestor(self._commits[older.name], fork):
                fork = self._commits[older.name]
                yield older

    def _refuse_if_unsure(self, fork: str, revision: Revision, benchmark: Benchmark) -> None:
        """Of the revisions that a baseline would reach, each must be seen to be on one side."""
        graph, seen = self._graph, 0
        for older in reversed(benchmark.measured):
            commit = self._commits.get(older.name)
            if commit and graph.is_ancestor(commit, fork):
                seen += 1
            elif (
                seen < WINDOW // 2
                and older.is_stated
                and older.name != revision.name
                and not (commit and graph.is_ancestor(fork, commit))
            ):
                raise StoreError(
                    f"this shallow clone cannot tell whether {older.name[:12]} is behind "
                    f"--base: {_DEEPEN}"
                )
