"""Keeping the git directory small, as `git commit` does after each commit."""

import os
import subprocess
from pathlib import Path

from kistore.git.repository import Repository

# Git waits for 6,700 loose objects, but ours are mostly wide trees that pack very well.
_LOOSE_LIMIT = 1024
_PACK_LIMIT = 50


def tidy_objects(repo: Repository) -> None:
    """Git does the work, in the background unless gc.autoDetach says otherwise."""
    # A sixteenth of the folders. Git looks in one, and is often out by half.
    loose = 16 * sum(_count(repo.objects_dir / f"1{digit:x}") for digit in range(16))
    if loose > _LOOSE_LIMIT or _count(repo.objects_dir / "pack") > 2 * _PACK_LIMIT:
        sooner = () if "gc.auto" in repo.config else ("-c", f"gc.auto={_LOOSE_LIMIT // 2}")
        silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        # A gc that sees a temporary object vanish logs it, and git would then skip gc for a day.
        undeterred = ("-c", "gc.logExpiry=now")
        command = (*sooner, *undeterred, "gc", "--auto", "--quiet")
        # In a session of its own, it finishes and drops its locks even if our group is killed.
        repo.start(*command, env=None, start_new_session=True, **silent).wait()


def _count(folder: Path) -> int:
    try:
        return len(os.listdir(folder))
    except FileNotFoundError:  # Never made, or just emptied by a gc.
        return 0
