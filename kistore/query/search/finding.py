"""Running a search: its answers, its serving runs, and the page of runs that was asked for."""

from itertools import islice

from kistore.query.search.answers import answers
from kistore.query.search.cohorts import found_serving
from kistore.query.search.language import Term
from kistore.query.search.matches import Matches, found_run, hints
from kistore.query.search.plain_words import Query, understand
from kistore.query.snapshot import Snapshot
from kistore.results.search import SearchResult

__all__ = ["MOST_ANSWERS", "Matches", "found_run", "hints", "search", "search_for"]

MOST_ANSWERS = 6


def search(snapshot: Snapshot, terms: list[Term], limit: int | None, offset: int) -> SearchResult:
    return search_for(understand(snapshot, terms), limit, offset)


def search_for(query: Query, limit: int | None, offset: int) -> SearchResult:
    snapshot, total = query.matches.snapshot, len(query.matches)
    size = total if limit is None else min(limit, total)
    # A digest asks for one thing, which need not be the best of anything.
    fields = {term.field for term in query.terms} - {"sort"}
    asks_for_best = bool(fields) and "digest" not in fields
    serving = found_serving(snapshot, query.plain, limit)
    return SearchResult(
        total=total,
        offset=offset,
        runs=[found_run(*found) for found in islice(query.matches.after(offset), size)],
        hints=[] if total or serving.runs else query.hints(),
        understood=query.understood,
        answers=answers(snapshot, query.terms, MOST_ANSWERS) if asks_for_best else [],
        serving=serving,
    )
