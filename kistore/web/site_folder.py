"""The folder of a static site, where only files of an earlier build are replaced or removed."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby
from pathlib import Path

from kistore.actions.output_file import replacing
from kistore.errors import InputError
from kistore.web.spool import Spool, difference, sorted_set, union

_LEDGER = ".kistore-site"
_NO_JEKYLL = ".nojekyll"
# A ledger may have been edited, so only names that a build could have written count.
_OURS = re.compile(r"\.nojekyll|([a-z0-9-]+/)*[a-z0-9-]+\.[a-z]+")


class Rebuild:
    """From the files that the ledger lists to those of `paths`. It removes only `within` these."""

    def __init__(self, folder: Path, paths: Iterable[str], within: tuple[str, ...] = ("",)) -> None:
        self._folder = folder
        self.wanted = sorted_set(chain([_NO_JEKYLL], map(_file_of, paths)))
        self._earlier = sorted_set(_listed(folder))
        self.outdated = Spool(
            n for n in difference(self._earlier, self.wanted) if n.startswith(within)
        )

    def begin(self) -> None:
        if self._folder.exists():
            self._refuse_what_is_in_the_way()
        self._folder.mkdir(parents=True, exist_ok=True)
        # Listed before they are written, so that a build that is cut short can be finished.
        self._list(union(self.wanted, self._earlier))
        write_file(self._folder, _NO_JEKYLL, [])

    def finish(self) -> None:
        for name in self.outdated:
            self._remove(name)
        self._list(difference(union(self.wanted, self._earlier), self.outdated))

    def _list(self, names: Iterable[str]) -> None:
        """In one step: a ledger that was cut short would disown files."""
        with replacing(self._folder / _LEDGER) as ledger:
            ledger.writelines(f"{name}\n".encode() for name in names)

    def _refuse_what_is_in_the_way(self) -> None:
        folder = self._folder
        for name in difference(self.wanted, self._earlier):
            if name != _NO_JEKYLL and os.path.lexists(f"{folder}/{name}"):
                raise InputError(
                    f"{folder / name} is not from `kistore site`: move it, or use another folder"
                )
        tops = (name.partition("/")[0] for name in self.wanted if "/" in name)
        parents = (name.rpartition("/")[0] for name in self.wanted if name.count("/") > 1)
        for name, _ in groupby(chain(tops, parents)):
            if os.path.islink(f"{folder}/{name}"):
                raise InputError(f"{folder / name} is a symlink: remove it, or use another folder")

    def _remove(self, name: str) -> None:
        file = self._folder / name
        if file.resolve() == file:  # Never through a symlink.
            with suppress(OSError):
                file.unlink()
                for parent in Path(name).parents[:-1]:
                    (self._folder / parent).rmdir()


def _listed(folder: Path) -> Iterator[str]:
    if (ledger := folder / _LEDGER).is_file():
        with ledger.open(errors="replace") as lines:
            yield from filter(_OURS.fullmatch, (line.removesuffix("\n") for line in lines))


def is_users_own(folder: Path, name: str) -> bool:
    return os.path.lexists(folder / name) and name not in _listed(folder)


def write_file(folder: Path, path: str, pieces: Iterable[bytes]) -> None:
    name = f"{folder}/{_file_of(path)}"
    if not os.path.isdir(parent := os.path.dirname(name)):
        os.makedirs(parent, exist_ok=True)
    with open(name, "wb", opener=_open_unless_symlink) as file:
        file.writelines(pieces)


def _open_unless_symlink(name: str, flags: int) -> int:
    return os.open(name, flags | os.O_NOFOLLOW, 0o666)


def _file_of(path: str) -> str:
    return f"{path}index.html" if not path or path.endswith("/") else path
