"""Signing with `ssh-keygen`, which reaches key files, agents and hardware keys alike."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from kistore.errors import InputError, StoreError, UsageError
from kistore.git.repository import Repository
from kistore.trust.statements import NAMESPACE

_LITERAL = "key::"


def signing_key(repo: Repository, given: str | os.PathLike[str] | None) -> str:
    """The key as git takes it: a file's absolute path, or "key::" and a key in the agent."""
    configured = repo.config.get("user.signingkey", "")
    text = configured if given is None else os.fspath(given)
    if text.startswith((_LITERAL, "ssh-", "ecdsa-", "sk-")) and " " in text:
        return _LITERAL + text.removeprefix(_LITERAL)
    path = (repo.directory if given is None else Path.cwd()) / os.path.expanduser(text)
    if path.is_file():
        return str(path)
    if given is not None or (text and repo.config.get("gpg.format") == "ssh"):
        raise InputError(f"{text}: there is no such key file")
    raise UsageError(
        "signing needs an SSH key. Make one with `ssh-keygen -t ed25519`, then give "
        "`--key ~/.ssh/id_ed25519` or set `git config user.signingkey ~/.ssh/id_ed25519`"
    )


def sign(key: str, payload: bytes) -> str:
    with TemporaryDirectory(prefix="kistore-") as folder:
        # A file, not a pipe, so that ssh-keygen can still ask for a passphrase on the terminal.
        message, key_file = Path(folder, "payload"), Path(key)
        message.write_bytes(payload)
        if key.startswith(_LITERAL):
            key_file = Path(folder, "key.pub")
            key_file.touch(0o600)
            key_file.write_text(key.removeprefix(_LITERAL))
        command = ["ssh-keygen", "-q", "-Y", "sign", "-n", NAMESPACE, "-f", key_file, message]
        try:
            done = subprocess.run(
                list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
        except FileNotFoundError:
            raise StoreError("signing needs ssh-keygen on PATH: install OpenSSH") from None
        if done.returncode:
            said = done.stdout.decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(f"{key[:80]}: ssh-keygen could not sign with this key: {said}")
        return message.with_suffix(".sig").read_text()
