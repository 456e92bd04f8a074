"""Making a command in another checkout run that checkout's code, and saying where it may not."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from kistore.measuring.harness import Harness
from kistore.measuring.toolchain import is_in_environment


def turn_to_own_code(other: Harness, usual: Path, name: str) -> Iterator[str]:
    """Leads into `other`'s checkout what led into `usual`, and yields what to tell the user."""

    def is_code(path: Path) -> bool:
        return path.is_relative_to(usual) and not is_in_environment(path / "inside")

    def moved(path: Path) -> str:
        return str(other.root / path.relative_to(usual))

    for variable in ("PATH", "LD_LIBRARY_PATH"):
        entries = other.env.get(variable, "").split(os.pathsep)
        if any(own := [os.path.isabs(entry) and is_code(Path(entry)) for entry in entries]):
            respelled = (
                moved(Path(e)) if is_own else e for e, is_own in zip(entries, own, strict=True)
            )
            other.env[variable] = os.pathsep.join(respelled)
    installed = [package for package in other.toolchain.installed if is_code(package.folder)]
    folders = [path for path in other.toolchain.search_path if is_code(path)]
    folders += [p.folder / inner for p in installed if p.is_editable for inner in ("src", "")]
    if folders:
        first = dict.fromkeys(map(moved, folders))
        other.env["PYTHONPATH"] = os.pathsep.join(
            filter(None, [*first, other.env.get("PYTHONPATH")])
        )
        yield (
            "Python imports from your checkout, by an editable install or PYTHONPATH, which would "
            f"run the same code for {name} too. So its own files were put first on PYTHONPATH."
        )
    for package in (package for package in installed if not package.is_editable):
        yield (
            f"{package.name} is installed as a copy of your checkout. Wherever the command imports "
            f"that copy, it runs the same code for {name} too: install it with `pip install -e`."
        )
    # Where Python is not involved, a program named like the project is the one sign there is.
    project, program = other.checkout.project, other.job.command[0]
    found = shutil.which(program, path=other.env.get("PATH")) if program == project else None
    if found and not folders and not Path(found).resolve().is_relative_to(other.root):
        yield f"{program} is an installed program, so it runs the same code for {name} too."
