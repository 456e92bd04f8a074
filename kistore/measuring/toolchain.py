"""The packages and compilers that a command has at hand."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

_COMPILERS = ("cc", "gcc", "clang", "nvcc", "hipcc", "rustc", "go")
_VERSION = re.compile(r"\d+\.\d+(\.\d+)*")
_PATIENCE_SECONDS = 30
# For any Python from 3.8 on: it need not be the one that kistore is installed in.
_QUESTIONS = """
import json, platform, sys
from importlib.metadata import distributions
found = [(d.metadata["Name"], d.version, d.read_text("direct_url.json")) for d in distributions()]
print(json.dumps([platform.python_version(), found, sys.path]))
"""


class Installed(NamedTuple):
    """A package that was installed from a folder."""

    name: str
    folder: Path


class Toolchain(NamedTuple):
    """`search_path` is where its Python looks for modules."""

    packages: dict[str, str]
    compilers: dict[str, str]
    installed: list[Installed]
    search_path: list[Path]


def toolchain_of(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> Toolchain:
    def answer(*words: str) -> str:
        with suppress(OSError, subprocess.SubprocessError):
            return subprocess.run(
                words,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_PATIENCE_SECONDS,
            ).stdout.decode(errors="replace")
        return ""

    found = Toolchain({}, {}, [], [])
    for name in _COMPILERS:
        if version := _VERSION.search(answer(name, "version" if name == "go" else "--version")):
            found.compilers[name] = version[0]
    with suppress(ValueError, TypeError):
        python, packages, path = json.loads(answer(_python_of(command, env), "-c", _QUESTIONS))
        found.compilers["python"] = python
        found.search_path.extend(Path(entry).resolve() for entry in path if entry)
        for name, version, source in reversed(packages):
            if name and version:
                found.packages[name.lower()] = version
            if "dir_info" in (about := json.loads(source or "{}")):
                where = Path(unquote(urlsplit(about["url"]).path)).resolve()
                found.installed.append(Installed(name, where))
    return found


def _python_of(command: Sequence[str], env: Mapping[str, str]) -> str:
    """The command itself, or the one beside it in a virtual environment, or the first on PATH."""
    path = env.get("PATH")
    program = Path(shutil.which(command[0], path=path) or command[0])
    if re.fullmatch(r"(python|pypy)[\d.]*t?", program.name):
        return str(program)
    if is_in_environment(program) and os.access(program.with_name("python"), os.X_OK):
        return str(program.with_name("python"))
    return "python" if shutil.which("python", path=path) else "python3"


def is_in_environment(path: Path) -> bool:
    """A virtual or conda environment may lie in a checkout, and is no part of its code."""
    marks = ("pyvenv.cfg", "conda-meta")
    return any((folder / mark).exists() for folder in path.parents for mark in marks)


def code_folders(toolchain: Toolchain, root: Path) -> list[str]:
    """Where in a checkout its Python's imports come from, directly or as an installed copy."""
    installed = (p.folder / inner for p in toolchain.installed for inner in ("src", ""))
    own = (
        path.relative_to(root).as_posix()
        for path in (*toolchain.search_path, *installed)
        if path.is_relative_to(root) and path.is_dir() and not is_in_environment(path / "inside")
    )
    return list(dict.fromkeys(own))
