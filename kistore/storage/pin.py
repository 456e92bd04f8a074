"""A clone's pin: the root and the newest policy that it has accepted. It is never committed."""

import json
import os
import threading
from pathlib import Path

from kistore.errors import StoreError
from kistore.storage.git import Repository
from kistore.trust.chain import Pin


def _path(repo: Repository) -> Path:
    # Outside kistore/, which is disposable: losing the pin would hide a rollback.
    return repo.common_dir / "kistore-pin.json"


def read_pin(repo: Repository) -> Pin | None:
    try:
        pin = Pin(**json.loads(_path(repo).read_bytes()))
        if {"identities", "revoked", "keep", "tolerance"} <= pin.policy.keys():
            return pin
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, AttributeError):
        pass
    raise StoreError(f"{_path(repo)} is damaged: delete it, then check `kistore trust show`")


def write_pin(repo: Repository, pin: Pin) -> None:
    draft = _path(repo).with_suffix(f".{os.getpid()}-{threading.get_ident()}")
    try:
        with draft.open("w") as file:
            json.dump(pin._asdict(), file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(_path(repo))
    finally:
        draft.unlink(missing_ok=True)
