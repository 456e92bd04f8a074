"""Writing the pages as static files."""

import multiprocessing
import os
import re
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

from kistore.actions.access import Access
from kistore.errors import InputError
from kistore.progress import no_progress
from kistore.query.judge import Judge
from kistore.storage import layout
from kistore.storage.git import Repository
from kistore.storage.objects import Objects
from kistore.storage.revisions import Revision, revision
from kistore.views.writes import SiteResult
from kistore.web.pages import Pages

LEDGER = ".kistore-site"

_OURS = re.compile(r"\.nojekyll|([a-z0-9-]+/)*[a-z0-9-]+\.[a-z]+")
_BATCH = 1500


def build_site(access: Access, folder: Path, base: str, at: str | None) -> SiteResult:
    folder = folder.resolve()
    repo, source = access.repo, revision(access.objects, at)
    if any(folder.is_relative_to(own) for own in (repo.directory / layout.ROOT, repo.git_dir)):
        raise InputError(f"{folder} is inside the store: choose another folder")
    paths = access.ask_at(
        source, lambda judge: list(Pages(judge, base).paths()), is_head=at is None
    )
    wanted = {".nojekyll", *map(_file_of, paths)}
    earlier = _read_ledger(folder)
    _refuse_to_overwrite(folder, wanted, earlier)
    folder.mkdir(parents=True, exist_ok=True)
    # Listed before they are written, so that a build that is cut short can be finished.
    _write(folder / LEDGER, "\n".join(sorted(wanted | earlier)).encode())
    _write(folder / ".nojekyll", b"")
    jobs = [
        (repo, source, at is None, folder, base, paths[n : n + _BATCH])
        for n in range(0, len(paths), _BATCH)
    ]
    if len(jobs) == 1:
        _write_pages(*jobs[0])
    else:
        workers = min(len(jobs), os.cpu_count() or 1, 8)
        with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
            for done, _ in enumerate(pool.map(_write_pages, *zip(*jobs, strict=True)), 1):
                access.progress("Writing pages", min(done * _BATCH, len(paths)), len(paths))
    for name in earlier - wanted:
        _remove(folder, name)
    _write(folder / LEDGER, "\n".join(sorted(wanted)).encode())
    return SiteResult(str(folder), len(wanted), len(earlier - wanted), source.commit)


def _file_of(path: str) -> str:
    return f"{path}index.html" if path[-1:] in "/" else path


def _read_ledger(folder: Path) -> set[str]:
    ledger = folder / LEDGER
    lines = ledger.read_text(errors="replace").splitlines() if ledger.is_file() else []
    return {line for line in lines if _OURS.fullmatch(line)}


def _refuse_to_overwrite(folder: Path, wanted: set[str], earlier: set[str]) -> None:
    if not folder.exists():
        return
    for name in sorted(wanted - earlier - {".nojekyll"}):
        if os.path.lexists(f"{folder}/{name}"):
            raise InputError(
                f"{folder / name} is not from `kistore site`: move it, or use another folder"
            )
    parents = {name.rpartition("/")[0] for name in wanted}
    for name in {*parents, *(parent.partition("/")[0] for parent in parents)} - {""}:
        if os.path.islink(f"{folder}/{name}"):
            raise InputError(f"{folder / name} is a symlink: remove it, or use another folder")


def _write_pages(
    repo: Repository, source: Revision, is_head: bool, folder: Path, base: str, paths: list[str]
) -> None:
    def write(judge: Judge) -> None:
        pages = Pages(judge, base)
        for path in paths:
            file = f"{folder}/{_file_of(path)}"
            os.makedirs(os.path.dirname(file), exist_ok=True)
            _write(file, pages.get(path))

    with Objects(repo) as objects:
        Access(objects, lambda _: None, no_progress).ask_at(source, write, is_head=is_head)


def _write(path: Path | str, data: bytes) -> None:
    with open(
        path, "wb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, 0o666)
    ) as file:
        file.write(data)


def _remove(folder: Path, name: str) -> None:
    file = folder / name
    if file.resolve() == file:
        with suppress(OSError):
            file.unlink()
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()
