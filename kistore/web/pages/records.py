"""The page of one object."""

import json

from kistore.manifests.canonical import PREFIX, Json
from kistore.query import lookups
from kistore.query.groups import RANKED_KINDS
from kistore.query.records import bundle_of
from kistore.query.refs import COHORT
from kistore.storage.layout import KIND_IN
from kistore.text.citations import citation
from kistore.views.claims import ClaimView
from kistore.views.records import Citation, RecordView, RunView, ServingRunView
from kistore.web import charts
from kistore.web.addresses import address, group_address, sibling
from kistore.web.directory import Link
from kistore.web.pages.results import results_of
from kistore.web.pages.visit import Visit

_CITATION_FORMATS = ("text", "bibtex", "markdown")


def record_page(visit: Visit, folder: str, digits: str) -> bytes:
    view = visit.directory.view(KIND_IN[folder], PREFIX + digits)
    values: Json = {
        "view": view,
        "citations": [_citations(visit, view, format) for format in _CITATION_FORMATS],
        "bundle": view.manifest and json.dumps(bundle_of(visit.snapshot, view), indent=2),
        "replacement": _replacement(visit, view),
        "pack": None,
        "plots": [],
        "lines": [],
    }
    if isinstance(view, RunView):
        return visit.render("run.html", **values | _of_run(visit, view))
    if isinstance(view, ClaimView):
        return visit.render("claim.html", **values | {"pack": sibling(visit.path, "kipack")})
    if isinstance(view, ServingRunView) and view.cohort_key:
        values["pack"] = sibling(address(COHORT, view.cohort_key), "kipack")
    elif view.kind in RANKED_KINDS:
        values |= results_of(visit, view)
    return visit.render("record.html", **values)


def _citations(visit: Visit, view: RecordView, format: str) -> tuple[Citation, str | None]:
    """A site that does not know its address also gives a text for the browser to fill it into."""
    linked = citation(view, visit.base + visit.path, format)
    return (linked, None) if visit.base else (citation(view, None, format), linked.text)


def _replacement(visit: Visit, view: RecordView) -> Link | None:
    digest = view.replacement if isinstance(view, RunView | ServingRunView) else None
    return visit.directory.link(digest) if digest and visit.snapshot.kind(digest) else None


def _of_run(visit: Visit, view: RunView) -> Json:
    snapshot = visit.snapshot
    group = group_address(snapshot, lookups.group_named(snapshot, view.digest))
    plots = [
        charts.samples_plot(snapshot.files.artifact(file.digest) or b"")
        for file in view.artifacts
        if file.role == "samples" and file.stored
    ]
    return {"group": group, "pack": sibling(group, "kipack"), "plots": list(filter(None, plots))}
