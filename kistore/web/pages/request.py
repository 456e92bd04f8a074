"""One request for one address: what it asks, and which part of a long list it gets."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

from kistore.web.rendering import templates
from kistore.web.site_data import SiteData

T = TypeVar("T")
Query = Mapping[str, list[str]]

PAGE_SIZE = 100


class Pager(NamedTuple):
    page: int
    last: int
    before: str | None
    after: str | None


class PageRequest:
    """`query` is the request's parameters; None for a static site, whose lists are whole."""

    def __init__(self, site: SiteData, base: str, path: str, query: Query | None = None) -> None:
        self.site, self.snapshot = site, site.snapshot
        self.base, self.path = base, path
        self.query, self.is_live = query or {}, query is not None
        self.root = "../" * path.count("/") or "./"

    def render(self, template: str, **values: Any) -> bytes:
        shared = {
            "root": self.root,
            "here": self.path,
            "commit": self.snapshot.commit,
            "live": self.is_live,
            "whole": self.site.is_whole,
            "pager": None,
        }
        return templates().get_template(template).render(shared | values).encode()

    def asked(self, name: str) -> str:
        return self.query.get(name, [""])[0]

    @property
    def page_number(self) -> int:
        return int(text) if re.fullmatch("[1-9][0-9]{0,8}", text := self.asked("page")) else 1

    def window(self, total: int) -> tuple[slice, Pager | None]:
        """The part of a list that this page shows, and the links to its neighbours."""
        if not self.is_live or total <= PAGE_SIZE:
            return slice(0, total), None
        last = -(-total // PAGE_SIZE)
        page = min(last, self.page_number)

        def link(number: int) -> str | None:
            query = urlencode({**self.query, "page": [number]}, doseq=True)
            return f"?{query}" if 0 < number <= last else None

        shown = slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE)
        return shown, Pager(page, last, link(page - 1), link(page + 1))

    def paged(self, items: Sequence[T]) -> tuple[Sequence[T], Pager | None]:
        window, pager = self.window(len(items))
        return items[window], pager
