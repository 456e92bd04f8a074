"""Search and comparison. A static site gets the empty form, and search.js fills it."""

from kistore.errors import KistoreError
from kistore.manifests.canonical import dig
from kistore.query.comparison import comparison
from kistore.query.search.finding import search
from kistore.query.search.language import parse
from kistore.results.search import FoundRun, SearchResult
from kistore.web.pages.request import PAGE_SIZE, Pager, PageRequest
from kistore.web.site_data import Link

_MOST_OPERATIONS = 8


def search_page(request: PageRequest) -> bytes:
    try:
        result, pager = _found(request) if request.is_live else (None, None)
        mistake = None
    except KistoreError as error:
        result, pager, mistake = None, None, str(error)
    return request.render(
        "search.html",
        operations=_operations_of(request, result.runs if result else []),
        asked=request.asked("q"),
        result=result,
        pager=pager,
        mistake=mistake,
    )


def _found(request: PageRequest) -> tuple[SearchResult, Pager | None]:
    terms = parse(request.asked("q"))
    result = search(request.snapshot, terms, PAGE_SIZE, (request.page_number - 1) * PAGE_SIZE)
    window, pager = request.window(result.total)
    if window.start != result.offset:  # Past the end, which only the total could show.
        result = search(request.snapshot, terms, PAGE_SIZE, window.start)
    return result, pager


def _operations_of(request: PageRequest, runs: list[FoundRun]) -> list[Link]:
    named = (dig(request.snapshot.spec(run.workload), "operationSpecDigest") for run in runs)
    stored = [digest for digest in dict.fromkeys(named) if digest and request.snapshot.kind(digest)]
    return list(map(request.site.link, stored[:_MOST_OPERATIONS]))


def compare_page(request: PageRequest) -> bytes:
    asked = " ".join(request.query.get("runs", [])).replace(",", " ").split()
    try:
        result, mistake = comparison(request.snapshot, asked) if asked else None, None
    except KistoreError as error:
        result, mistake = None, str(error)
    return request.render("compare.html", asked=" ".join(asked), result=result, mistake=mistake)
