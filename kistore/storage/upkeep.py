"""Keeping the git directory small, as `git commit` does after each commit."""

import os
import subprocess
from pathlib import Path

from kistore.storage.git import Repository

# Git waits for 6,700 loose objects, but ours are mostly wide trees that pack very well.
_LOOSE_LIMIT = 1536
_PACK_LIMIT = 50


def tidy_objects(repo: Repository) -> None:
    """Git does the work, in the background unless gc.autoDetach says otherwise."""
    # Git estimates from this one folder too. Looking first saves most writes a process.
    is_due = _count(repo.objects_dir / "17") > _LOOSE_LIMIT // 256
    if is_due or _count(repo.objects_dir / "pack") > 2 * _PACK_LIMIT:
        sooner = () if "gc.auto" in repo.config else ("-c", f"gc.auto={_LOOSE_LIMIT}")
        silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        # A gc that sees a temporary object vanish logs it, and git would then skip gc for a day.
        undeterred = ("-c", "gc.logExpiry=now")
        repo.start(*sooner, *undeterred, "gc", "--auto", "--quiet", env=None, **silent).wait()


def _count(folder: Path) -> int:
    return len(os.listdir(folder)) if folder.is_dir() else 0
