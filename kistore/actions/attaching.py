"""Files that `add` stores beside the manifests."""

import os
from collections.abc import Iterable
from pathlib import Path

import orjson

from kistore.formats.batch import Batch, Origin
from kistore.formats.inputs import unreadable
from kistore.manifests import kinds
from kistore.manifests.canonical import Json
from kistore.manifests.files import files_in
from kistore.manifests.limits import MAX_ARTIFACT_BYTES


def read_attachments(paths: Iterable[str | os.PathLike[str]], batch: Batch) -> list[Json]:
    """Before the manifests are read, so that they can name these files without their digests."""
    found = []
    for path in map(Path, paths):
        try:
            with path.open("rb") as file:
                data = file.read(MAX_ARTIFACT_BYTES + 1)
        except OSError as error:
            raise unreadable(path, error) from None
        digest = batch.add_artifact(data, Origin(str(path)))
        batch.attached[str(path)] = digest
        batch.attached.setdefault(path.name, digest)
        name = os.fsencode(path.name).decode(errors="replace")[:200]
        found.append({"digest": digest, "name": name, "sizeBytes": len(data)})
    return found


def label_attachments(files: list[Json], batch: Batch) -> None:
    """A file belongs to the manifests that name it; else to the runs; else to all of them."""
    named: dict[str, list[str]] = {}
    for digest, item in batch.items.items() if files else ():
        for file in files_in(orjson.loads(item.data)["spec"]):
            named.setdefault(file["digest"], []).append(digest)
    others = batch.digests(kinds.RUN, kinds.SERVING_RUN) or list(batch.items)
    for file in files:
        batch.label_all(
            named.get(file["digest"], others), {"artifacts": [file]}, Origin("--attach")
        )
