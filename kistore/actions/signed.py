"""A signed commit that adds one self-signed file."""

from collections.abc import Callable
from typing import NamedTuple

from kistore.actions.open_store import OpenStore
from kistore.errors import InputError
from kistore.git.signing import sign
from kistore.git.writer import Draft, writing
from kistore.manifests import instants, kinds, layout
from kistore.manifests.canonical import Json, canonical
from kistore.manifests.schema_error import SchemaError
from kistore.manifests.validation import to_record
from kistore.query.snapshot import Snapshot
from kistore.results.writes import Written
from kistore.trust.statements import Statement, read_statement


class Signed(NamedTuple):
    kind: str
    statement: Statement
    data: bytes


def signed(kind: str, spec: Json, key: str) -> Signed:
    document = kinds.envelope(kind, spec | {"createdAt": instants.now()})
    try:
        # Validated first, so that nobody types a passphrase for what will be refused.
        document["spec"] = to_record(document | {"signature": ""}).spec
    except SchemaError as error:
        raise InputError(str(SchemaError(error.location[1:], error.cause))) from None
    data = canonical(document | {"signature": sign(key, canonical(document))})
    try:
        return Signed(kind, read_statement(data), data)
    except ValueError as error:
        raise InputError(f"{key[:80]}: cannot sign with this key: {error}") from None


def commit_signed(
    store: OpenStore, key: str, make: Callable[[Snapshot], tuple[Signed, str]]
) -> Written:
    """`make` gives the file and the commit's message. It runs under the write lock."""
    digest = ""

    def plan(_: str | None) -> Draft:
        nonlocal digest
        (kind, statement, data), message = store.ask(make)
        digest = statement.digest
        return Draft({layout.path_of(kind, digest): data}, f"{message}\n\n{digest}", key)

    with writing(store.objects) as writer:
        commit = writer.commit(plan)
    store.warn_if_on_no_branch(commit)
    return Written(digest, commit)
