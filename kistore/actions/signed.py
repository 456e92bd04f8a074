"""A signed commit that adds one self-signed file."""

from collections.abc import Callable
from typing import NamedTuple

from kistore.actions.access import Access
from kistore.errors import InputError
from kistore.manifests import instants, kinds
from kistore.manifests.breach import Breach
from kistore.manifests.canonical import Json, canonical
from kistore.manifests.validation import to_record
from kistore.query.judge import Judge
from kistore.storage import layout
from kistore.storage.signing import sign
from kistore.storage.writer import Draft, writing
from kistore.trust.statements import Statement, read_statement
from kistore.views.writes import Written


class Signed(NamedTuple):
    kind: str
    statement: Statement
    data: bytes


def signed(kind: str, spec: Json, key: str) -> Signed:
    document = kinds.envelope(kind, spec | {"createdAt": instants.now()})
    try:
        # Validated first, so that nobody types a passphrase for what will be refused.
        document["spec"] = to_record(document | {"signature": ""}).spec
    except Breach as breach:
        raise InputError(str(breach).removeprefix("spec.").removeprefix("spec: ")) from None
    data = canonical(document | {"signature": sign(key, canonical(document))})
    try:
        return Signed(kind, read_statement(data), data)
    except ValueError as error:
        raise InputError(f"{key[:80]}: cannot sign with this key: {error}") from None


def commit_signed(access: Access, key: str, make: Callable[[Judge], tuple[Signed, str]]) -> Written:
    """`make` gives the file and the commit's message. It runs under the write lock."""
    digest = ""

    def plan(_: str | None) -> Draft:
        nonlocal digest
        (kind, statement, data), message = access.ask(make)
        digest = statement.digest
        return Draft({layout.path_of(kind, digest): data}, f"{message}\n\n{digest}", key)

    with writing(access.objects) as writer:
        commit = writer.commit(plan)
    access.warn_if_on_no_branch(commit)
    return Written(digest, commit)
