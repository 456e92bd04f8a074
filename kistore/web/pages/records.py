"""The page of one object."""

import json

from kistore.cache.tables import COHORT, RANKED_KINDS
from kistore.manifests.canonical import PREFIX, Json
from kistore.manifests.layout import KIND_IN
from kistore.query.records import bundle_of
from kistore.results.claims import ClaimView
from kistore.results.records import Citation, RecordView, RunView, ServingRunView
from kistore.text.citations import citation
from kistore.web import charts
from kistore.web.addresses import address, group_address, sibling
from kistore.web.pages.request import PageRequest
from kistore.web.pages.results import results_of
from kistore.web.site_data import Link

_CITATION_FORMATS = ("text", "bibtex", "markdown")


def record_page(request: PageRequest, folder: str, digits: str) -> bytes:
    view = request.site.view(KIND_IN[folder], PREFIX + digits)
    values: Json = {
        "view": view,
        "citations": [_citations(request, view, format) for format in _CITATION_FORMATS],
        "bundle": view.manifest and json.dumps(bundle_of(request.snapshot, view), indent=2),
        "replacement": _replacement(request, view),
        "pack": None,
        "plots": [],
        "lines": [],
    }
    if isinstance(view, RunView):
        return request.render("run.html", **values | _of_run(request, view))
    if isinstance(view, ClaimView):
        return request.render("claim.html", **values | {"pack": sibling(request.path, "kipack")})
    if isinstance(view, ServingRunView) and view.cohort_key:
        values["pack"] = sibling(address(COHORT, view.cohort_key), "kipack")
    elif view.kind in RANKED_KINDS:
        values |= results_of(request, view)
    return request.render("record.html", **values)


def _citations(request: PageRequest, view: RecordView, format: str) -> tuple[Citation, str | None]:
    """A site that does not know its address also gives a text for the browser to fill it into."""
    linked = citation(view, request.base + request.path, format)
    return (linked, None) if request.base else (citation(view, None, format), linked.text)


def _replacement(request: PageRequest, view: RecordView) -> Link | None:
    digest = view.replacement if isinstance(view, RunView | ServingRunView) else None
    return request.site.link(digest) if digest and request.snapshot.kind(digest) else None


def _of_run(request: PageRequest, view: RunView) -> Json:
    snapshot = request.snapshot
    group = group_address(snapshot, snapshot.tables.group_named(view.digest))
    plots = [
        charts.samples_plot(snapshot.files.artifact(file.digest) or b"")
        for file in view.artifacts
        if file.role == "samples" and file.stored
    ]
    return {"group": group, "pack": sibling(group, "kipack"), "plots": list(filter(None, plots))}
