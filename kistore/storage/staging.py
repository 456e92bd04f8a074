"""What the index holds, as a tree."""

from pathlib import Path
from tempfile import TemporaryDirectory

from kistore.errors import UsageError
from kistore.storage.git import Repository
from kistore.storage.locks import copy_index


def staged_tree(repo: Repository) -> str:
    """The tree that `git commit` would record now."""
    if repo.work_tree is None:
        raise UsageError("a bare store has nothing staged")
    with TemporaryDirectory(prefix="kistore-") as folder:
        copy = Path(folder, "index")
        copy_index(repo, copy)
        # The copy is thrown away, so git need not spend time on its checksum.
        command = ("-c", "index.skipHash=true", "write-tree", "--missing-ok")
        return repo.run(*command, env={"GIT_INDEX_FILE": str(copy)})
