import json

from kistore import Store
from kistore.manifests.canonical import json_digest
from kistore.manifests.receipts import write_receipts
from kistore.manifests.validation import to_record
from tests.support import RUN_1, assert_sound, bundle, cli, clone, digest_in, git, save


def titled(title):
    document = bundle()
    document["run"]["metadata"] = {"name": "run", "title": title}
    return document


RUN = digest_in(bundle())


def test_a_later_add_overwrites_nothing_and_says_so(store):
    store.add(titled("first"))
    outcome = cli(store, "add", save("second.json", titled("second")), "--json")
    assert outcome.json["commit"] is None
    assert "--relabel" in outcome.err
    assert store.show(RUN).title == "first"


def test_offline_adds_keep_the_earliest_label_and_unite_sources(store, tmp_path):
    other = clone(store, tmp_path / "other")
    store.add(titled("first"), source="Lab A", license="MIT")
    other.add(titled("second"), source="Lab B")
    store.add(titled("corrected"), relabel=True)
    git(other, "pull", "-q", "--no-rebase")
    shown = other.show(RUN)
    assert shown.title == "corrected"
    assert [(s.name, s.license) for s in shown.sources] == [("Lab A", "MIT"), ("Lab B", None)]
    assert_sound(other)


def test_relabelling_twice_changes_nothing(store):
    store.add(titled("first"))
    assert store.add(titled("second"), relabel=True).relabelled == [RUN]
    assert store.add(titled("second"), relabel=True).commit is None


def test_a_project_waits_for_its_implementation(store):
    assert cli(store, "add", RUN_1, "--project", "PyTorch").code == 0
    assert store.show("65e01f").project == "PyTorch"


def test_a_licence_needs_a_source(store):
    assert cli(store, "add", RUN_1, "--license", "MIT").code == 2
    assert cli(store, "add", RUN_1, "--source", "x", "--source-url", "javascript:1").code == 3


def test_receipts_split_at_the_size_limit():
    source = {"slug": "lab", "name": "Lab"}
    labels = {json_digest(n): {"description": "x" * 2000, "sources": [source]} for n in range(1200)}
    receipts = list(write_receipts(labels, "2026-01-01T00:00Z"))
    assert len(receipts) == 3
    specs = [to_record(json.loads(data)).spec for data in receipts]
    assert sum(len(spec["entries"]) for spec in specs) == 1200


def test_digest_needs_no_store():
    assert [item.kind for item in Store.digest(RUN_1)][-1] == "BenchmarkRun"
    assert cli(None, "show", "65e01f").code == 5
