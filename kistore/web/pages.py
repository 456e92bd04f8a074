"""Every address of the site, and what is at it. `site` writes them all; `serve` answers one."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from importlib.resources import files
from typing import Any, TypeVar
from urllib.parse import urlencode

import orjson

from kistore.actions.packing import gather
from kistore.errors import InputError, KistoreError, NotFoundError
from kistore.formats.pack import encode
from kistore.manifests import kinds
from kistore.manifests.canonical import PREFIX, Json
from kistore.manifests.instants import to_datetime
from kistore.query import refs
from kistore.query.comparison import comparison
from kistore.query.history import history_of
from kistore.query.judge import Judge
from kistore.query.rankings import RANKED_KINDS, group_view, groups_of
from kistore.query.records import bundle_of, known_source, run_view, view_of
from kistore.query.runs import GroupRow, groups_where, run_row, runs_in
from kistore.query.search.finding import search
from kistore.query.search.language import parse
from kistore.query.serving import cohort
from kistore.storage.layout import KIND_IN
from kistore.text.citations import citation
from kistore.views.claims import ClaimView
from kistore.views.records import RecordView, RunView, ServingRunView
from kistore.views.serialise import to_json
from kistore.web import charts
from kistore.web.addresses import address, group_address, sibling
from kistore.web.directory import Directory, Link
from kistore.web.rendering import templates
from kistore.web.search_index import search_index

T = TypeVar("T")

PAGE_SIZE = 100
_RECENT, _IN_FEED = 10, 50
_STATIC = ("static/style.css", "static/site.js", "static/search.js", "static/icon.svg")
_FIXED = ("", "search/", "compare/", "operations/", "claims/", "serving/", "feed.xml")
_HEX = "([0-9a-f]{64})"


class Pages:
    """`query` is the request's parameters; None for a static site, whose lists are whole."""

    def __init__(
        self, judge: Judge, base: str, query: Mapping[str, list[str]] | None = None
    ) -> None:
        self._judge, self._snapshot, self._base, self._query = judge, judge.snapshot, base, query
        self._directory = Directory(judge)
        self._view = lru_cache(4)(self._resolved)
        self._path = ""
        routes: dict[str, Callable[..., bytes]] = {
            "": self._home,
            "search/": self._search,
            r"search\.json": lambda: orjson.dumps(search_index(self._directory)),
            "compare/": self._compare,
            "(operations|claims|serving)/": self._listing,
            r"feed\.xml": self._feed,
            f"({'|'.join(map(re.escape, _STATIC))})": lambda name: (
                files(__package__) / name
            ).read_bytes(),
            f"groups/{_HEX}/": self._group,
            f"cohorts/{_HEX}/": self._cohort,
            rf"(groups|cohorts|claims)/{_HEX}\.kipack": self._pack,
            rf"runs/{_HEX}\.svg": self._badge,
            rf"artifacts/{_HEX}\.bin": self._artifact,
            rf"({'|'.join(KIND_IN)})/{_HEX}(/|\.json)": self._record,
            "projects/[a-z0-9-]+/": self._project,
            "sources/([a-z0-9-]+)/": self._source,
        }
        self._compiled = [(re.compile(pattern), make) for pattern, make in routes.items()]

    def get(self, path: str) -> bytes:
        self._path = path
        for pattern, make in self._compiled:
            if found := pattern.fullmatch(path):
                return make(*found.groups())
        raise NotFoundError("there is no such page")

    def error(self, path: str, message: str) -> bytes:
        self._path = path
        return self._render("list.html", title="Not here", about=message, links=[])

    def paths(self) -> Iterator[str]:
        """A group's pages are together, so that it is ranked once."""
        snapshot, directory = self._snapshot, self._directory
        yield from (*_FIXED, *_STATIC, "search.json")
        for group in groups_where(snapshot, "1"):
            yield from _with_siblings(group_address(snapshot, group), "kipack")
            for run in runs_in(snapshot, group.id):
                yield from _with_siblings(address(kinds.RUN, run.digest), "json", "svg")
        others = "SELECT kind, digest FROM objects WHERE sound AND grp IS NULL ORDER BY digest"
        for kind, digest in snapshot.db.execute(others).fetchall():
            yield from _with_siblings(
                address(kind, digest), "json", *["kipack"] * (kind == kinds.CLAIM)
            )
        for prefix in (f"{number:03x}" for number in range(4096)):
            for digest in snapshot.files.artifacts(prefix):
                yield from _with_siblings(address(kinds.ARTIFACT, digest), "json", "bin")
        for key in directory.cohorts():
            yield from _with_siblings(address(refs.COHORT, key), "kipack")
        yield from (address("Project", name) for name in directory.projects)
        yield from (address("Source", slug) for slug in directory.sources)

    def _render(self, template: str, **values: Any) -> bytes:
        shared = {
            "root": "../" * self._path.count("/") or "./",
            "here": self._path,
            "commit": self._snapshot.commit,
            "live": self._query is not None,
            "pager": None,
        }
        return templates().get_template(template).render(shared | values).encode()

    def _asked(self, name: str) -> str:
        return (self._query or {}).get(name, [""])[0]

    def _window(self, total: int) -> tuple[slice, Json | None]:
        """The part of a list that this page shows, and the links to its neighbours."""
        if self._query is None or total <= PAGE_SIZE:
            return slice(0, total), None
        last = -(-total // PAGE_SIZE)
        page = min(last, self._page_number())
        asked = {name: values for name, values in self._query.items() if name != "page"}
        links = {
            n: "?" + urlencode(asked | {"page": [n]}, doseq=True)
            for n in (page - 1, page + 1)
            if 0 < n <= last
        }
        pager = {
            "page": page,
            "last": last,
            "before": links.get(page - 1),
            "after": links.get(page + 1),
        }
        return slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE), pager

    def _page_number(self) -> int:
        return int(text) if re.fullmatch("[1-9][0-9]{0,8}", text := self._asked("page")) else 1

    def _paged(self, items: Sequence[T]) -> tuple[Sequence[T], Json | None]:
        window, pager = self._window(len(items))
        return items[window], pager

    def _home(self) -> bytes:
        directory = self._directory
        return self._render(
            "home.html",
            counts=directory.counts(),
            recent=directory.recent(_RECENT),
            projects=[Link(address("Project", name), name) for name in directory.projects],
            sources=[
                Link(address("Source", s), known_source(self._snapshot, s)["name"])
                for s in directory.sources
            ],
        )

    def _listing(self, name: str) -> bytes:
        if name == "serving":
            keys, pager = self._paged(self._directory.cohorts())
            found = (cohort(self._judge, key) for key in keys)
            links: Sequence[Link] = [
                Link(address(refs.COHORT, c.cohort_key), c.title, c.hardware) for c in found
            ]
        else:
            links, pager = self._paged(self._directory.listed(KIND_IN[name]))
        about = "" if links else "There are none in this store yet."
        return self._render("list.html", title=name.title(), about=about, links=links, pager=pager)

    def _search(self) -> bytes:
        asked, result, pager, mistake = self._asked("q"), None, None, None
        try:
            if self._query is not None:
                result = search(
                    self._judge, parse(asked), PAGE_SIZE, (self._page_number() - 1) * PAGE_SIZE
                )
                pager = self._window(result.total)[1]
        except KistoreError as error:
            mistake = str(error)
        return self._render(
            "search.html",
            operations=self._directory.operations_of(result.runs if result else []),
            asked=asked,
            result=result,
            pager=pager,
            mistake=mistake,
        )

    def _compare(self) -> bytes:
        asked = " ".join((self._query or {}).get("runs", [])).replace(",", " ").split()
        try:
            result, mistake = comparison(self._judge, asked) if asked else None, None
        except KistoreError as error:
            result, mistake = None, str(error)
        return self._render("compare.html", asked=" ".join(asked), result=result, mistake=mistake)

    def _feed(self) -> bytes:
        runs = self._directory.recent(_IN_FEED)
        times = [to_datetime(run.observed_at).isoformat() for run in runs]
        identity = self._base or "urn:kistore:feed"
        return self._render("feed.xml", base=self._base, identity=identity, runs=runs, times=times)

    def _resolved(self, folder: str, digits: str) -> RecordView:
        kind, digest = KIND_IN[folder], PREFIX + digits
        if kind == kinds.RUN and (run := run_row(self._snapshot, digest)):
            return run_view(self._directory.standings(run.grp), run)
        is_artifact = kind == kinds.ARTIFACT and self._snapshot.has_artifact(digest)
        if not is_artifact and self._snapshot.kind(digest) != kind:
            raise NotFoundError(f"this store has no {kinds.noun(kind)} {digest}")
        return view_of(self._judge, refs.Target(kind, digest))

    def _record(self, folder: str, digits: str, ending: str) -> bytes:
        view = self._view(folder, digits)
        if ending == ".json":
            return orjson.dumps(to_json(view))
        styles = ("text", "bibtex", "markdown")
        replacement = getattr(view, "replacement", None)
        values: Json = {
            "view": view,
            "citations": [citation(view, self._base + self._path, style) for style in styles],
            "has_base": bool(self._base),
            "bundle": view.manifest and json.dumps(bundle_of(self._snapshot, view), indent=2),
            "replacement": replacement
            and self._snapshot.kind(replacement)
            and self._directory.link(replacement),
            "pack": None,
            "plots": [],
            "lines": [],
        }
        if isinstance(view, RunView):
            return self._render("run.html", **values | self._of_run(view))
        if isinstance(view, ClaimView):
            return self._render("claim.html", **values | {"pack": sibling(self._path, "kipack")})
        if isinstance(view, ServingRunView) and view.cohort_key:
            values["pack"] = sibling(address(refs.COHORT, view.cohort_key), "kipack")
        elif view.kind in RANKED_KINDS:
            values |= self._of_part(view)
        return self._render("record.html", **values)

    def _of_run(self, view: RunView) -> Json:
        run = run_row(self._snapshot, view.digest)
        assert run
        group = group_address(self._snapshot, self._directory.standings(run.grp).group)
        sampled = (a.digest for a in view.artifacts if a.role == "samples" and a.stored)
        plots = [
            charts.samples_plot(self._snapshot.files.artifact(digest) or b"") for digest in sampled
        ]
        return {
            "group": group,
            "pack": sibling(group, "kipack"),
            "plots": list(filter(None, plots)),
        }

    def _of_part(self, view: RecordView) -> Json:
        # A protocol or an environment may be shared by every group there is.
        limit = (
            PAGE_SIZE
            if view.kind in (kinds.PROTOCOL, kinds.ENVIRONMENT) and self._query is None
            else None
        )
        total, every = groups_of(self._snapshot, refs.Target(view.kind, view.digest), limit)
        groups, pager = self._paged(every)
        own = view.digest if view.kind == kinds.IMPLEMENTATION else None
        return {
            "total": total,
            "lines": [self._directory.line(group, own) for group in groups],
            "plots": self._directory.scaling_plots(every) if view.kind == kinds.OPERATION else [],
            "pager": pager,
        }

    def _group_row(self, digits: str) -> GroupRow:
        condition = "key = ?1 OR id = (SELECT grp FROM objects WHERE digest = ?1)"
        if found := groups_where(self._snapshot, condition, PREFIX + digits):
            return found[0]
        raise NotFoundError("this store has no such group")

    def _group(self, digits: str) -> bytes:
        row = self._group_row(digits)
        standings = self._directory.standings(row.id)
        window, pager = self._window(max(len(standings.eligible), len(standings.excluded)))
        group, history = group_view(standings, window.stop), history_of(self._judge, row)
        parts = (row.operation, row.workload, row.protocol, row.environment)
        return self._render(
            "group.html",
            group=group,
            runs=group.runs[window],
            excluded=group.excluded[window],
            widest=max((abs(run.high or run.value) for run in group.runs[window]), default=0) or 1,
            records=history.records[-PAGE_SIZE:],
            plot=charts.history_plot(history),
            parts=[
                self._directory.link(d, kinds.noun(k))
                for d in parts
                if d and (k := self._snapshot.kind(d))
            ],
            pager=pager,
        )

    def _cohort(self, digits: str) -> bytes:
        found = cohort(self._judge, PREFIX + digits)
        window, pager = self._window(max(len(found.runs), len(found.excluded)))
        plot = charts.frontier_plot(found)
        return self._render(
            "cohort.html",
            cohort=found,
            window=window,
            plot=plot,
            pager=pager,
        )

    def _pack(self, folder: str, digits: str) -> bytes:
        """One for a whole group: each of its runs needs all the others, as its rivals."""
        named = [PREFIX + digits]
        if folder == "groups" and (group := self._group_row(digits)).key is None:
            named = [run.digest for run in runs_in(self._snapshot, group.id)]
        pack = gather(self._judge, named)
        try:
            return encode(pack)
        except InputError:  # Too large; the ranks can be checked without the artifacts.
            lean = {path: data for path, data in pack.files.items() if path.endswith(".json")}
            return encode(pack._replace(files=lean))

    def _badge(self, digits: str) -> bytes:
        return self._render("badge.svg", view=self._view("runs", digits))

    def _artifact(self, digits: str) -> bytes:
        if (data := self._snapshot.files.artifact(PREFIX + digits)) is None:
            raise NotFoundError("this store has no such artifact")
        return data

    def _project(self) -> bytes:
        for name, owned in self._directory.projects.items():
            if address("Project", name) == self._path:
                stored, pager = self._paged([d for d in owned if self._snapshot.kind(d)])
                links = [self._directory.link(d, self._directory.operation_of(d)) for d in stored]
                about = "A project, with its implementations."
                return self._render("list.html", title=name, about=about, links=links, pager=pager)
        raise NotFoundError("this store has no such project")

    def _source(self, slug: str) -> bytes:
        if slug not in self._directory.sources:
            raise NotFoundError("this store has no such source")
        result = search(self._judge, parse(f"source:{slug}"), 2 * _RECENT, 0)
        return self._render("source.html", source=known_source(self._snapshot, slug), result=result)


def _with_siblings(page: str, *suffixes: str) -> list[str]:
    return [page, *(sibling(page, suffix) for suffix in suffixes)]
