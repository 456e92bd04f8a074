"""Search and comparison. A static site gets the empty form, and search.js fills it."""

from kistore.errors import KistoreError
from kistore.manifests.canonical import dig
from kistore.query.comparison import comparison
from kistore.query.search.finding import search
from kistore.query.search.language import parse
from kistore.views.search import FoundRun, SearchResult
from kistore.web.directory import Link
from kistore.web.pages.visit import PAGE_SIZE, Pager, Visit

_MOST_OPERATIONS = 8


def search_page(visit: Visit) -> bytes:
    try:
        result, pager = _found(visit) if visit.is_live else (None, None)
        mistake = None
    except KistoreError as error:
        result, pager, mistake = None, None, str(error)
    return visit.render(
        "search.html",
        operations=_operations_of(visit, result.runs if result else []),
        asked=visit.asked("q"),
        result=result,
        pager=pager,
        mistake=mistake,
    )


def _found(visit: Visit) -> tuple[SearchResult, Pager | None]:
    terms = parse(visit.asked("q"))
    result = search(visit.judge, terms, PAGE_SIZE, (visit.page_number - 1) * PAGE_SIZE)
    window, pager = visit.window(result.total)
    if window.start != result.offset:  # Past the end, which only the total could show.
        result = search(visit.judge, terms, PAGE_SIZE, window.start)
    return result, pager


def _operations_of(visit: Visit, runs: list[FoundRun]) -> list[Link]:
    named = (dig(visit.snapshot.spec(run.workload), "operationSpecDigest") for run in runs)
    stored = [digest for digest in dict.fromkeys(named) if digest and visit.snapshot.kind(digest)]
    return list(map(visit.directory.link, stored[:_MOST_OPERATIONS]))


def compare_page(visit: Visit) -> bytes:
    asked = " ".join(visit.query.get("runs", [])).replace(",", " ").split()
    try:
        result, mistake = comparison(visit.judge, asked) if asked else None, None
    except KistoreError as error:
        result, mistake = None, str(error)
    return visit.render("compare.html", asked=" ".join(asked), result=result, mistake=mistake)
