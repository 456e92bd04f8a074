"""A series is one project's one callable across its revisions."""

from kistore.manifests.canonical import Json, dig, json_digest
from kistore.manifests.labels import project_of
from kistore.query.snapshot import Snapshot


def series_of(snapshot: Snapshot, implementation: str, label: Json | None = None) -> str:
    """An id that is equal for the revisions of a series, and means nothing else.

    `label` is the implementation's, if not as it stands now.
    """
    spec, owner = snapshot.spec(implementation), owner_of(snapshot, implementation, label)
    return json_digest([owner, spec["callable"]]) if spec and owner else implementation


def owner_of(snapshot: Snapshot, implementation: str, label: Json | None = None) -> str | None:
    """Its project, else its repository."""
    project = project_of(snapshot.label(implementation) if label is None else label)
    repository: str | None = dig(snapshot.spec(implementation), "projectRevision", "repository")
    return project.casefold() if project else repository
