"""The labels that `add` takes from its caller rather than from the files."""

from kistore.errors import UsageError
from kistore.formats.batch import Batch, Origin
from kistore.manifests import kinds
from kistore.manifests.canonical import present
from kistore.manifests.naming import own_slug


def credit_source(
    batch: Batch, name: str | None, license: str | None, url: str | None, attribution: str | None
) -> None:
    about = present(license=license, url=url, attribution=attribution)
    if name is None:
        if about:
            raise UsageError("a licence, URL or attribution describes a source: give --source too")
        return
    source = {"slug": own_slug(name, 100), "name": name, **about}
    manifests = [kind for kind, it in kinds.KINDS.items() if it.api_version == kinds.MANIFEST_API]
    batch.label_all(batch.digests(*manifests), {"sources": [source]}, Origin("--source"))


def credit_project(batch: Batch, project: str | None) -> None:
    """Also of implementations that are only referred to: the label waits for them."""
    if project is not None:
        pointed = [to for to, pointer in batch.references if pointer.role == "implementation"]
        owned = [*batch.digests(kinds.IMPLEMENTATION, kinds.STACK), *pointed]
        batch.label_all(owned, {"project": project}, Origin("--project"))
