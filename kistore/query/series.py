"""A series is one project's one callable across its revisions."""

import orjson

from kistore.manifests.canonical import Json, dig
from kistore.manifests.labels import project_of
from kistore.query.snapshot import Snapshot


def series_of(snapshot: Snapshot, implementation: str) -> str:
    """An id that is equal for the revisions of a series, and means nothing else."""
    spec = snapshot.spec(implementation)
    return series_from(implementation, spec, owner_from(spec, snapshot.label(implementation)))


def series_from(implementation: str, spec: Json | None, owner: str | None) -> str:
    return orjson.dumps([owner, spec["callable"]]).decode() if spec and owner else implementation


def owner_from(spec: Json | None, label: Json) -> str | None:
    """An implementation's project, else its repository."""
    if project := project_of(label):
        return project.casefold()
    repository: str | None = dig(spec, "projectRevision", "repository")
    return repository
