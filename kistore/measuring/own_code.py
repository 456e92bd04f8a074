"""Making a command run its own checkout's code, and saying where it may not."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from kistore.measuring.harness import Harness
from kistore.measuring.toolchain import code_folders, is_in_environment


def import_first_from(harness: Harness, folders: Iterable[str]) -> None:
    """`folders` are relative to its checkout."""
    first = [str(harness.root / folder) for folder in folders]
    if first:
        entries = filter(None, [*first, harness.env.get("PYTHONPATH")])
        harness.env["PYTHONPATH"] = os.pathsep.join(entries)


def turn_to_own_code(other: Harness, usual: Path, name: str) -> Iterator[str]:
    """Leads into `other`'s checkout what led into `usual`, and yields what to tell the user."""
    for variable in {"PATH", "LD_LIBRARY_PATH"} & other.env.keys():
        other.env[variable] = os.pathsep.join(
            str(other.root / Path(entry).relative_to(usual))
            if Path(entry).is_relative_to(usual) and not is_in_environment(Path(entry, "inside"))
            else entry
            for entry in other.env[variable].split(os.pathsep)
        )
    if folders := code_folders(other.toolchain, usual):
        import_first_from(other, folders)
        yield (
            "Python would import the same code on both sides, from an editable install or a copy "
            f"of your checkout. So the files of {name} were put first on its PYTHONPATH."
        )
    # Where Python is not involved, a program named like the project is the one sign there is.
    project, program = other.checkout.project, other.job.command[0]
    found = shutil.which(program, path=other.env.get("PATH")) if program == project else None
    if found and not folders and not Path(found).resolve().is_relative_to(other.root):
        yield f"{program} is an installed program, so it runs the same code for {name} too."
