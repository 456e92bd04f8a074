"""What to type to mend each fault."""

from dataclasses import replace

from kistore.git.objects import Objects
from kistore.manifests import layout
from kistore.results.verification import Fault
from kistore.verify.inspection import git_command
from kistore.verify.removals import last_intact

_MOST_SEARCHED = 50
_KEPT = "it is intact, so it stays and queries skip it; add a corrected record, or purge it"


def with_repairs(objects: Objects, faults: list[Fault]) -> list[Fault]:
    """Each search of history is a git process, so only the first faults get one."""
    head = [replace(f, fix=f.fix or _repair(objects, f)) for f in faults[:_MOST_SEARCHED]]
    return head + faults[_MOST_SEARCHED:]


def _repair(objects: Objects, fault: Fault) -> str | None:
    path = fault.path.removeprefix(f"{layout.ROOT}/")
    if fault.code in ("SCHEMA", "NOT_CANONICAL", "WRONG_KIND", "TOO_LARGE", "SIGNATURE"):
        return _KEPT
    if fault.code not in ("DIGEST_MISMATCH", "REMOVED", "STRAY", "SYMLINK", "SUPPORT_FILE"):
        return None
    if commit := last_intact(objects, path):
        return f"{git_command(f'checkout {commit[:12]}', fault.path)}, then commit"
    if path in layout.SUPPORT_FILES:
        return "kistore init"
    return f"{git_command('rm -f', fault.path)}, then commit"
