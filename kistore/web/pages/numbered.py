"""Long lists as numbered folders, so that a static site has the same pages as a served one."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from kistore.errors import NotFoundError
from kistore.web.pages.request import Pager
from kistore.web.site_data import SiteData

T = TypeVar("T")

ROWS = 50
# The end of a route: it captures the number of any page but the first.
NUMBER = "(?:page-([1-9][0-9]{0,8})/)?"


def _last(total: int) -> int:
    return max(1, -(-total // ROWS))


def _path(first: str, number: int) -> str:
    return f"{first}page-{number}/" if number > 1 else first


def numbered_paths(first: str, total: int) -> Iterator[str]:
    return (_path(first, number) for number in range(1, _last(total) + 1))


def numbered(number: str | None, total: int) -> tuple[slice, Pager | None]:
    """The rows that a page shows, and the links to its neighbours."""
    page, last, first = int(number or 1), _last(total), "../" if number else "./"
    if page > last:
        raise NotFoundError(f"this list ends at page {last}")
    before, after = (_path(first, n) if 0 < n <= last else None for n in (page - 1, page + 1))
    pager = Pager(page, last, before, after) if last > 1 else None
    return slice((page - 1) * ROWS, page * ROWS), pager


def page_of_row(number: str | None, row: int) -> str:
    """A link from the page of that `number` to the one that has this row."""
    return _path("../" if number else "./", row // ROWS + 1)


def once_per_site(work: Callable[[SiteData], T]) -> Callable[[SiteData], T]:
    """For the order of a list, which each of its pages needs."""
    done: WeakKeyDictionary[SiteData, T] = WeakKeyDictionary()

    @wraps(work)
    def remembered(site: SiteData) -> T:
        if site not in done:
            done[site] = work(site)
        return done[site]

    return remembered
