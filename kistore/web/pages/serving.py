"""The pages of serving runs: each cohort's best by model, GPU count and scenario; and a cohort."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from kistore.errors import NotFoundError
from kistore.manifests.canonical import PREFIX, dig
from kistore.query.coverage.cohorts import in_order
from kistore.query.coverage.models import uses_of_models
from kistore.query.serving.cohorts import cohort, cohort_best
from kistore.query.serving.runs import scenario_title
from kistore.text import coverage as say
from kistore.text.quantities import told_apart
from kistore.web import charts
from kistore.web.addresses import folder_of
from kistore.web.pages.numbered import NUMBER, numbered, numbered_paths, once_per_site
from kistore.web.pages.request import PageRequest
from kistore.web.site_data import SiteData

SERVING_PAGE = (
    "serving/"
    + "".join(f"(?:{name}-([a-z0-9-]+)/)?" for name in ("model", "gpus", "scenario"))
    + NUMBER
)


class Choice(NamedTuple):
    """Each is as its folder spells it, or None for any."""

    model: str | None = None
    gpus: str | None = None
    scenario: str | None = None

    @property
    def address(self) -> str:
        folders = (f"{name}-{value}/" for name, value in self._asdict().items() if value)
        return f"serving/{''.join(folders)}"


class Option(NamedTuple):
    """`address` is None if no cohort has it together with the other choices."""

    title: str
    address: str | None
    is_chosen: bool


class Menu:
    """Every choice that has a cohort, with the keys of those in order."""

    def __init__(self, site: SiteData) -> None:
        snapshot = site.snapshot
        models = uses_of_models(snapshot, with_kernels=False).values()
        model_of = {tally: uses.name for uses in models for tally in uses.cohorts}
        self.unplaced = snapshot.tables.totals()["serving run"] - sum(t.size for t in model_of)
        self.cohorts: dict[Choice, dict[str, None]] = defaultdict(dict, {Choice(): {}})
        self.titles: dict[str, dict[str | None, str]] = {name: {} for name in Choice._fields}
        for tally in in_order(snapshot, model_of):
            scenario = tally.scenario or dig(snapshot.spec(tally.workload), "loadGeneration")
            titles = model_of[tally], str(tally.gpus), scenario_title(scenario)
            folders = list(map(folder_of, titles))
            for name, folder, title in zip(Choice._fields, folders, titles, strict=True):
                self.titles[name][folder] = title
            for choice in product(*((None, folder) for folder in folders)):
                self.cohorts[Choice(*choice)][tally.key] = None

    def options(self, chosen: Choice, name: str) -> list[Option]:
        def order(item: tuple[str | None, str]) -> tuple[int, str]:
            return len(item[1]) if name == "gpus" else 0, item[1].casefold()

        found = []
        for folder, title in [(None, "Any"), *sorted(self.titles[name].items(), key=order)]:
            choice = chosen._replace(**{name: folder})
            if name == "model" and choice not in self.cohorts:
                choice = Choice(folder)
            address = choice.address if choice in self.cohorts else None
            found.append(Option(title, address, choice == chosen))
        return found

    def rows(self, chosen: Choice) -> dict[str, list[Option]]:
        labels = {"model": "Model", "gpus": "GPUs", "scenario": "Scenario"}
        return {label: self.options(chosen, name) for name, label in labels.items()}


menu = once_per_site(Menu)


def paths(site: SiteData) -> Iterator[str]:
    for choice, keys in menu(site).cohorts.items():
        yield from numbered_paths(choice.address, len(keys))


def serving_page(
    request: PageRequest,
    model: str | None,
    gpus: str | None,
    scenario: str | None,
    number: str | None,
) -> bytes:
    offered, chosen = menu(request.site), Choice(model, gpus, scenario)
    if chosen not in offered.cohorts:
        raise NotFoundError("no serving run has that model, GPU count and scenario")
    keys = list(offered.cohorts[chosen])
    window, pager = numbered(number, len(keys))
    told = [offered.titles[name].get(folder) for name, folder in chosen._asdict().items()]
    return request.render(
        "serving.html",
        say=say,
        model=told[0],
        gpus=told[1],
        scenario=told[2],
        choices=offered.rows(chosen),
        total=len(keys),
        unplaced=offered.unplaced,
        cohorts=[cohort_best(request.snapshot, key) for key in keys[window]],
        pager=pager,
    )


def cohort_page(request: PageRequest, digits: str) -> bytes:
    found = cohort(request.snapshot, PREFIX + digits)
    window, pager = request.window(max(len(found.runs), len(found.excluded)))
    barred = (run.values.get(first.name, 0) for first in found.metrics[:1] for run in found.runs)
    return request.render(
        "cohort.html",
        say=say,
        cohort=found,
        runs=found.runs[window],
        excluded=[replace(run, title=say.entrant(run)) for run in found.excluded[window]],
        widest=max(map(abs, barred), default=0) or 1,
        values={
            metric.name: told_apart((r.values.get(metric.name) for r in found.runs), metric.unit)
            for metric in found.metrics
        },
        plot=charts.frontier_plot(replace(found, metrics=say.key_metrics_first(found))),
        pager=pager,
    )
