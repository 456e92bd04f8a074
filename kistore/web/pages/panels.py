"""An operation's leaders and charts, for each hardware and way of measuring."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from kistore.cache.rows import GroupRow
from kistore.manifests import kinds
from kistore.query.snapshot import Snapshot
from kistore.query.standings import Standings
from kistore.query.titles import measure_of, suite_note, unique
from kistore.ranking.measurement import NO_METRIC
from kistore.text.words import counted, some_of, why_left_out
from kistore.web.charts import Plot
from kistore.web.contenders import Contender, Contenders
from kistore.web.operation_charts import OperationCharts

MOST_NAMED, _MOST_PLOTS = 3, 36


class Leader(NamedTuple):
    contender: Contender
    record: str
    flags: list[str]


class Panel(NamedTuple):
    """Groups that differ only in their workload, since only like shares a chart."""

    hardware: str
    measure: str
    leaders: list[Leader]
    plots: list[Plot]
    notes: list[str]


class _PanelKey(NamedTuple):
    """In the order of the page: suites after single shapes, and times before other metrics."""

    hardware: str
    protocol: str
    is_suite: bool
    is_other_metric: bool
    metric: str

    @property
    def place(self) -> tuple[str, str, bool]:
        return self.hardware, self.protocol, self.is_suite


class Settings:
    """Where and how groups were measured, in words that tell them apart."""

    def __init__(self, snapshot: Snapshot, groups: Sequence[GroupRow]) -> None:
        def titles(digests: set[str], kind: str) -> dict[str, str]:
            return unique({digest: snapshot.title(digest, kind) for digest in digests})

        self._snapshot = snapshot
        self._hardware = titles({group.environment for group in groups}, kinds.ENVIRONMENT)
        self._protocols = titles({group.protocol for group in groups}, kinds.PROTOCOL)

    def measure(self, group: GroupRow) -> str:
        protocol = f" · {self._protocols[group.protocol]}" if len(self._protocols) > 1 else ""
        return measure_of(group) + protocol

    def of(self, group: GroupRow) -> str:
        suite = suite_note(self._snapshot, group)
        facts = (self._hardware[group.environment], self.measure(group), suite)
        return " · ".join(filter(None, facts))

    def panel_of(self, group: GroupRow) -> _PanelKey:
        return _PanelKey(
            self._hardware[group.environment],
            group.protocol,
            self._snapshot.kind(group.workload) == kinds.SUITE,
            not group.metric.endswith(":ns"),
            group.metric,
        )


def panels_of(groups: list[Standings], contenders: Contenders, settings: Settings) -> list[Panel]:
    """None if there is nothing to set side by side."""
    if not contenders.all or (len(groups) < 2 and len(contenders.all) < 2):
        return []
    panels, room = [], _MOST_PLOTS
    for key, members in _by_panel(groups, settings).items():
        first, leaders, plots = members[0].group, [], []
        measure = settings.measure(first) + (" · whole suites" if key.is_suite else "")
        notes = [
            *dict.fromkeys(c for s in members for c in s.caveats),
            *_left_out(members, contenders),
        ]
        if ranked := [standings for standings in members if standings.eligible]:
            measure += f" · {first.direction} is better"
            charts = OperationCharts(ranked, contenders)
            leaders = _leaders(members, contenders, charts, "suite" if key.is_suite else "workload")
            if room > 0:
                plots = list(charts.plots())
            else:
                notes.append("This page has no room for more charts. The table has the winners.")
        room -= len(plots)
        panels.append(Panel(key.hardware, measure, leaders, plots, notes))
    return panels


def _by_panel(groups: list[Standings], settings: Settings) -> dict[_PanelKey, list[Standings]]:
    """A workload at which nothing was measured goes with the others of its hardware."""
    alike = defaultdict(list)
    for standings in groups:
        alike[settings.panel_of(standings.group)].append(standings)
    for key in [key for key in alike if key.metric == NO_METRIC]:
        if hosts := [other for other in alike if other != key and other.place == key.place]:
            unmeasured = alike.pop(key)
            for host in hosts:
                alike[host] += unmeasured
    return alike


def _left_out(groups: list[Standings], contenders: Contenders) -> list[str]:
    snapshot, places = groups[0].snapshot, defaultdict(set)
    for standings in groups:
        for run in standings.left_out:
            why = why_left_out(snapshot.evidence.run_exclusions(run))
            places[contenders.titles[run.implementation], why].add(standings.group.workload)

    def at(workloads: set[str]) -> str:
        only = len(workloads) == 1 and snapshot.title(min(workloads), kinds.WORKLOAD)
        return only or counted(len(workloads), "workload")

    named = [f"{who} at {at(places[who, why])} ({why})" for who, why in list(places)[:MOST_NAMED]]
    return [f"Left out, and not drawn: {some_of(named, len(places), '; ')}."] if places else []


class _Win(NamedTuple):
    workload: str
    is_tied: bool
    is_alone: bool
    flags: list[str]


def _leaders(
    groups: list[Standings], contenders: Contenders, charts: OperationCharts, noun: str
) -> list[Leader]:
    """Each contender that is best somewhere, by its wins."""
    wins = defaultdict(list)
    for standings in groups:
        runs, group = contenders.runs_in(standings), standings.group
        winners = {who: run for who, run in runs.items() if standings.ranks[run.digest] == 1}
        for who, run in winners.items():
            flags = standings.snapshot.evidence.flags(group, run)
            wins[who].append(_Win(group.workload, len(winners) > 1, len(runs) == 1, flags))
    leaders = []
    for who, own in sorted(wins.items(), key=lambda item: (-len(item[1]), item[0].name)):
        alone = sum(win.is_alone for win in own)
        verdict = "the only one ranked" if alone == len(own) else "best"
        record = f"{verdict} at {len(own):,} of {counted(len(groups), noun)}"
        if len(own) < len(groups) and (where := charts.where([win.workload for win in own])):
            record += f": {where}"
        if tied := sum(win.is_tied for win in own):
            record += f" · tied at {tied:,}"
        if 0 < alone < len(own):
            record += f" · no rival at {alone:,}"
        leaders.append(Leader(who, record, sorted({flag for win in own for flag in win.flags})))
    return leaders
