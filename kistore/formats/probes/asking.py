"""What the probes share."""

import subprocess
from typing import NamedTuple

from kistore.errors import StoreError
from kistore.manifests.canonical import Json

UNKNOWN = "unknown"


class Probed(NamedTuple):
    """`notes` are the conditions of the moment, which belong to a run."""

    spec: Json
    notes: dict[str, str]


def output_of(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise StoreError(f"{command[0]} failed: {error}") from None
    if done.returncode:
        said = (done.stderr + done.stdout).strip().partition("\n")[0]
        raise StoreError(f"{command[0]} failed: {said or 'it gave no reason'}")
    return done.stdout
