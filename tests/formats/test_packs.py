import random
from collections import Counter
from pathlib import Path

import cbor2
import pytest
from blake3 import blake3

from kistore import InputError, Store
from tests.support import EXPECTED, add, assert_sound, bundle, cli, digest_in, git

RUN = EXPECTED[0]["run"]


@pytest.fixture
def pack(published):
    assert cli(published, "pack", "65e01f", "-o", "paper.kipack").code == 0
    return Path("paper.kipack")


def resealed(pack, change):
    name, version, _, body = cbor2.loads(pack.read_bytes())
    body = change(body)
    Path("other.kipack").write_bytes(cbor2.dumps([name, version, blake3(body).digest(), body]))
    return "other.kipack"


def test_a_reviewer_with_no_store_sees_the_rank_derived(pack):
    outcome = cli(None, "verify", pack)
    assert outcome.code == 0
    assert "rank 1 of 2 · 1.48× faster than PyTorch eager" in outcome.words
    (run,) = cli(None, "verify", pack, "--json").json["subjects"]
    assert run["comparisonKey"] == EXPECTED[0]["comparisonKey"]


def test_a_pack_is_deterministic_and_adds_nothing_at_home(published, pack):
    published.pack(EXPECTED[0]["run"], output="again.kipack")
    assert Path("again.kipack").read_bytes() == pack.read_bytes()
    assert published.add(pack).commit is None


def test_artifacts_are_attached_listed_read_and_packed(store):
    Path("run.log").write_bytes(b"\x00\xff log\r\n")
    Path("notes.txt").write_text("notes")
    add(store, 5, "rival")
    result = store.add(
        bundle(evidence={"logs": {"uri": "run.log"}}), attach=["run.log", "notes.txt"]
    )
    store.pack(result.placings[0].digest, output="p.kipack")
    other = Store.init("other")
    other.add("p.kipack")
    shown = other.show(result.placings[0].digest)
    assert (shown.evidence, shown.rank) == ("reproducible", 2)
    assert [(a.name, a.role, a.stored) for a in shown.artifacts] == [
        ("run.log", "logs", True),
        ("notes.txt", None, True),
    ]
    assert cli(other, "cat", shown.artifacts[0].digest[7:15]).data == b"\x00\xff log\r\n"
    assert "run.log" in cli(other, "show", shown.digest).out
    assert cli(other, "show", shown.artifacts[0].digest).code == 0
    assert_sound(other)


def test_an_artifact_can_be_attached_later_and_has_a_limit(store):
    digest = add(store)
    Path("empty").touch()
    store.add(bundle(), attach=["empty"])
    assert store.cat(store.show(digest_in(bundle())).artifacts[0].digest) == b""
    Path("big").write_bytes(bytes((16 << 20) + 1))
    head = git(store, "rev-parse", "HEAD")
    with pytest.raises(InputError, match="at most 16 MiB"):
        store.add(store.bundle(digest), attach=["big"])
    assert git(store, "rev-parse", "HEAD") == head


def test_an_altered_record_is_refused_even_with_a_new_checksum(pack, store):
    altered = resealed(pack, lambda body: body.replace(b'"mean":987000', b'"mean":187000'))
    outcome = cli(None, "verify", altered, "--json")
    assert (outcome.code, outcome.json["faults"][0]["code"]) == (1, "DIGEST_MISMATCH")
    assert cli(store, "add", altered).code == 3


def mutated(data, chance):
    at = chance.randrange(len(data)) if chance.random() < 0.7 else chance.randrange(60)
    return chance.choice(
        [
            data[:at],
            data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :],
            data[:at] + chance.randbytes(chance.randint(1, 9)) + data[at:],
            data + b"\0",
        ]
    )


def test_fuzzed_packs_are_refused(pack):
    chance = random.Random(1)
    for _ in range(300):
        Path("fuzzed.kipack").write_bytes(mutated(pack.read_bytes(), chance))
        assert not Store.verify_pack("fuzzed.kipack").ok
        with pytest.raises(InputError):
            Store.digest("fuzzed.kipack")


def test_fuzzing_under_the_checksum_never_changes_a_value(pack):
    chance = random.Random(2)
    outcomes = Counter()
    for _ in range(400):
        other = resealed(pack, lambda body: mutated(body, chance))
        result = Store.verify_pack(other)
        outcomes[result.ok] += 1
        if result.ok:  # Only a label, or the commit's id, can change unseen.
            assert [(r.digest, r.primary.value) for r in result.subjects] == [(RUN, 987000)]
        else:
            assert (bool(result.faults), result.subjects) == (True, [])
            assert all(fault.message for fault in result.faults)
    assert min(outcomes[True], outcomes[False]) >= 3
