"""The files beside the pages: JSON, badges, artifacts, packs, styles and scripts."""

from importlib.resources import files

import orjson

from kistore.actions.packing import gather
from kistore.errors import InputError, NotFoundError
from kistore.formats.pack import encode
from kistore.manifests import kinds
from kistore.manifests.canonical import PREFIX
from kistore.query import lookups
from kistore.query.runs import runs_in
from kistore.storage.layout import KIND_IN
from kistore.views.serialise import to_json
from kistore.web.pages.visit import Visit

STATIC_FILES = ("static/style.css", "static/site.js", "static/search.js", "static/icon.svg")


def static_file(_: Visit, name: str) -> bytes:
    return (files("kistore.web") / name).read_bytes()


def record_json(visit: Visit, folder: str, digits: str) -> bytes:
    return orjson.dumps(to_json(visit.directory.view(KIND_IN[folder], PREFIX + digits)))


def badge(visit: Visit, digits: str) -> bytes:
    return visit.render("badge.svg", view=visit.directory.view(kinds.RUN, PREFIX + digits))


def artifact(visit: Visit, digits: str) -> bytes:
    if (data := visit.snapshot.files.artifact(PREFIX + digits)) is None:
        raise NotFoundError("this store has no such artifact")
    return data


def group_pack(visit: Visit, digits: str) -> bytes:
    """One for a whole group: each of its runs needs all the others, as its rivals."""
    group = lookups.group_named(visit.snapshot, PREFIX + digits)
    if group.key:
        return _pack(visit, [group.key])
    return _pack(visit, [run.digest for run in runs_in(visit.snapshot, group.id)])


def cohort_pack(visit: Visit, digits: str) -> bytes:
    if PREFIX + digits not in visit.directory.cohorts:
        raise NotFoundError("this store has no such cohort")
    return _pack(visit, [PREFIX + digits])


def claim_pack(visit: Visit, digits: str) -> bytes:
    return _pack(visit, [visit.directory.view(kinds.CLAIM, PREFIX + digits).digest])


def _pack(visit: Visit, references: list[str]) -> bytes:
    pack = gather(visit.judge, references)
    try:
        return encode(pack)
    except InputError:  # Too large; the ranks can be checked without the artifacts.
        lean = {path: data for path, data in pack.files.items() if path.endswith(".json")}
        return encode(pack._replace(files=lean))
