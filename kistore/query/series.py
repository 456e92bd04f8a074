"""A series is one project's one callable across its revisions."""

from kistore.manifests.canonical import dig, json_digest
from kistore.query.snapshot import Snapshot


def series_of(snapshot: Snapshot, implementation: str) -> str:
    """An id that is equal for the revisions of a series, and means nothing else."""
    spec = snapshot.spec(implementation)
    project = snapshot.label(implementation).get("project")
    owner = project.casefold() if project else dig(spec, "projectRevision", "repository")
    return json_digest([owner, spec["callable"]]) if spec and owner else implementation
