"""The page of one object."""

import json

from kistore.cache.tables import COHORT, GROUP, RANKED_KINDS
from kistore.manifests import kinds
from kistore.manifests.canonical import PREFIX, Json
from kistore.manifests.layout import KIND_IN
from kistore.query.records import bundle_of
from kistore.results.claims import ClaimView
from kistore.results.records import AttestationView, RecordView, RunView, ServingRunView
from kistore.text.citations import citation, cited_title
from kistore.text.words import plain
from kistore.web import charts
from kistore.web.addresses import address, sibling
from kistore.web.pages.request import PageRequest
from kistore.web.pages.results import results_of
from kistore.web.site_data import Link

# A CI history has an implementation for every run, and a receipt lists them all again.
_BRIEF_KINDS = (kinds.IMPLEMENTATION, kinds.RECEIPT)


def record_page(request: PageRequest, folder: str, digits: str) -> bytes:
    view = request.site.view(KIND_IN[folder], PREFIX + digits)
    is_brief = view.kind in _BRIEF_KINDS
    url = request.base + request.path if request.base else None
    values: Json = {
        "view": view,
        "is_brief": is_brief,
        "citation": citation(view, url),
        "cited_title": plain(cited_title(view)),
        "bibtex": None if is_brief else citation(view, url, "bibtex").text,
        "has_address": bool(url),
        "manifest": None if is_brief else _manifest(request, view),
        "replacement": _replacement(request, view),
        "pack": None,
    }
    if isinstance(view, RunView):
        return request.render("run.html", **values | _of_run(request, view))
    if isinstance(view, ClaimView):
        return request.render("claim.html", **values | {"pack": sibling(request.path, "kipack")})
    if isinstance(view, AttestationView):
        return request.render("attestation.html", **values)
    if isinstance(view, ServingRunView) and view.cohort_key:
        values["pack"] = sibling(address(COHORT, view.cohort_key), "kipack")
    elif view.kind in RANKED_KINDS:
        return request.render("part.html", **values | results_of(request, view))
    return request.render("record.html", **values)


def _manifest(request: PageRequest, view: RecordView) -> str | None:
    """A static site would hold a run's parts again for every run, so it leaves them to the pack."""
    if view.manifest is None:
        return None
    if request.is_live:
        return json.dumps(bundle_of(request.snapshot, view), indent=2)
    return json.dumps(view.manifest, separators=(",", ":"))


def _replacement(request: PageRequest, view: RecordView) -> Link | None:
    digest = view.replacement if isinstance(view, RunView | ServingRunView) else None
    return request.site.link(digest) if digest and request.snapshot.kind(digest) else None


def _of_run(request: PageRequest, view: RunView) -> Json:
    snapshot = request.snapshot
    key = view.comparison_key or snapshot.tables.group_name(
        snapshot.tables.group_named(view.digest)
    )
    group = address(GROUP, key)
    plots = [
        charts.samples_plot(snapshot.files.artifact(file.digest) or b"")
        for file in view.artifacts
        if file.role == "samples" and file.stored
    ]
    return {"group": group, "pack": sibling(group, "kipack"), "plots": list(filter(None, plots))}
