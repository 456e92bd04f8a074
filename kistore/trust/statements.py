"""A signed file whose signature has been checked."""

import base64
import hashlib
from functools import lru_cache
from typing import NamedTuple

import orjson

from kistore.manifests.canonical import Json, canonical, digest_of

NAMESPACE = "kistore"


class Statement(NamedTuple):
    """An attestation or a policy. `payload` is the digest of what was signed."""

    digest: str
    payload: str
    key: str
    spec: Json

    @property
    def identity(self) -> tuple[str, str]:
        """Anyone can respell a signature into a new file, and that is still one statement."""
        return self.payload, self.key


@lru_cache(1)  # A file is checked, and then read: one verification serves both.
def read_statement(data: bytes) -> Statement:
    """From the stored bytes of a valid record. Raises ValueError if its signature is not."""
    from kistore.trust.sshsig import verify

    document = orjson.loads(data)
    signature = document.pop("signature")
    payload = canonical(document)
    key = verify(signature, payload, NAMESPACE)
    return Statement(digest_of(data), digest_of(payload), key, document["spec"])


def signature_fault(data: bytes) -> str | None:
    try:
        read_statement(data)
    except ValueError as error:
        return f"its signature is not valid: {error}"
    return None


def fingerprint(key: str) -> str:
    """As `ssh-keygen -l` prints it."""
    hashed = hashlib.sha256(base64.b64decode(key.split()[1])).digest()
    return f"SHA256:{base64.b64encode(hashed).decode().rstrip('=')}"
