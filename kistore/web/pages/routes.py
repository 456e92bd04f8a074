"""Which function makes which address. `site` writes them all; `serve` answers one."""

import re
from collections.abc import Callable

from kistore.errors import NotFoundError
from kistore.manifests.layout import KIND_IN
from kistore.web.pages import coverage, downloads, forms, groups, lists, records, serving, trends
from kistore.web.pages.llms import LLMS_PATH, llms_text
from kistore.web.pages.numbered import NUMBER
from kistore.web.pages.request import PageRequest

_HEX = "([0-9a-f]{64})"
# Shorter than a digest, since a model revision has its page under models/ too.
_NAME = "([a-z0-9-]{1,60})"
_RECORD = f"({'|'.join(KIND_IN)})/{_HEX}"

GROUP_PAGE = re.compile(f"groups/{_HEX}/")

# Each function takes the request, and then what the pattern captures.
_ROUTES: dict[str, Callable[..., bytes]] = {
    "": lists.home,
    "(operations|claims)/": lists.records,
    serving.SERVING_PAGE: serving.serving_page,
    "hardware/": coverage.hardware_list,
    f"hardware/{_NAME}/{NUMBER}": coverage.hardware_page,
    "models/": coverage.model_list,
    f"models/{_NAME}/{NUMBER}": coverage.model_page,
    f"records/{NUMBER}": coverage.records_page,
    "projects/[a-z0-9-]+-[0-9a-f]{8}/": lists.project,
    r"projects/[a-z0-9-]+-[0-9a-f]{8}\.json": trends.project_values,
    "trends/": trends.trends_page,
    "trends/[0-9a-f]{16}/": trends.benchmark_page,
    "diff/": trends.diff_page,
    "diff/[0-9a-f]{16}/": trends.prepared_diff,
    "sources/([a-z0-9-]+)/": lists.source,
    r"feed\.xml": lists.feed,
    re.escape(LLMS_PATH): llms_text,
    "search/": forms.search_page,
    "compare/": forms.compare_page,
    GROUP_PAGE.pattern: groups.group_page,
    f"cohorts/{_HEX}/": serving.cohort_page,
    f"{_RECORD}/": records.record_page,
    rf"{_RECORD}\.json": downloads.record_json,
    rf"runs/{_HEX}\.svg": downloads.badge,
    rf"artifacts/{_HEX}\.bin": downloads.artifact,
    rf"groups/{_HEX}\.kipack": downloads.group_pack,
    rf"cohorts/{_HEX}\.kipack": downloads.cohort_pack,
    rf"claims/{_HEX}\.kipack": downloads.claim_pack,
    f"({'|'.join(map(re.escape, downloads.STATIC_FILES))})": downloads.static_file,
}
_COMPILED = [(re.compile(pattern), make) for pattern, make in _ROUTES.items()]


def content_for(request: PageRequest) -> bytes:
    for pattern, make in _COMPILED:
        if found := pattern.fullmatch(request.path):
            return make(request, *found.groups())
    raise NotFoundError("there is no such page")
