"""Three stores that overlap, and that disagree in every way that a merge has to settle."""

import hashlib
import json
from pathlib import Path
from types import SimpleNamespace

from kistore import Store
from tests.support import add, bundle, clone, digest_in, git, ssh_key

# A step up at the seventh of twelve revisions.
SLOWER = [100, 101, 99, 100, 102, 100, 150, 151, 149, 150, 152, 150]


def commit(number):
    return "c" + hashlib.sha1(str(number).encode()).hexdigest()[1:]


def history(store, name, days, values=SLOWER, *, unit="us", digits=40, gpu="H100", **options):
    """One benchmark on those days, each of which has a commit of its own. Its runs."""
    kernel = options.pop("kernel", "mine")
    lines = [
        f"{name},{kernel},{values[day]},{unit},{gpu},2026-03-{day + 1:02},{commit(day)[:digits]}"
        for day in days
    ]
    header = "name,implementation,value,unit,hardware,date,commit"
    Path("history.csv").write_text("\n".join([header, *lines]))
    return store.add("history.csv", **{"project": name} | options).placings


def merged(first, *others):
    """A clone of the first that has accepted its policy, and then pulled the others."""
    store = clone(first, Path("-".join(each.path.name for each in (first, *others, first))))
    store.trust_show()
    for other in others:
        git(store, "pull", "-q", "--no-rebase", "--allow-unrelated-histories", other.path, "HEAD")
    return store


def three_stores():
    """`lab` has ada's policy, `ci` has bob's, and `open` has none."""
    lab, ci, open_ = (Store.init(name) for name in ("lab", "ci", "open"))
    ada, bob = ssh_key(".", "ada"), ssh_key(".", "bob")
    lab.trust_init("ada", key=ada)
    ci.trust_init("bob", key=bob)
    runs = _rivals(lab, ci, open_) | _retractions(lab, ci, open_, ada, bob)
    _histories(lab, ci, open_)
    _links(lab, ci, open_, ada, bob)
    return SimpleNamespace(lab=lab, ci=ci, open=open_, **runs)


def _rivals(lab, ci, open_):
    for store in (lab, ci, open_):
        everywhere = add(store, 100, "shared", interval=(90, 110))
    tied = add(ci, 105, "close", interval=(95, 115))
    add(open_, 300, "slow", interval=(290, 310))
    add(lab, 0, "instant")
    add(ci, 1, "wrong", status="incorrect_shape")
    add(open_, 1, "stuck", status="timeout", timing=None)

    # One source-native run, in another store, ends the tie of two.
    add(lab, 100, "a", size=2, interval=(90, 110))
    untied = add(lab, 101, "b", size=2, interval=(90, 110))
    add(open_, 500, "board", size=2, sourceNative={"source": "board"})

    # A run whose parts only another store holds, and one whose parts none does.
    scratch = Store.init("scratch")
    add(lab, 70, "apart", size=3)
    orphan, keyless = add(scratch, 60, "apart", size=3), add(scratch, 1, "lost", size=4)
    ci.add(*(json.loads(scratch.cat(digest)) for digest in (orphan, keyless)))
    return {
        "everywhere": everywhere,
        "tied": tied,
        "untied": untied,
        "orphan": orphan,
        "keyless": keyless,
    }


def _retractions(lab, ci, open_, ada, bob):
    names = ("by_ada", "by_bob", "undone", "superseded", "imported")
    documents = {name: bundle(10 + n, name, size=5) for n, name in enumerate(names)}
    runs = {name: digest_in(document) for name, document in documents.items()}
    source = Store.init("source")
    for store in (lab, ci, open_, source):
        store.add(*documents.values())
    open_.retract(runs["by_ada"], reason="wrong output", key=ada)
    ci.retract(runs["by_bob"], reason="wrong output", key=bob)
    better = add(lab, 50, "better", size=5)
    lab.retract(runs["superseded"], reason="remeasured", replacement=better, key=ada)
    undone = lab.retract(runs["undone"], reason="a mistake", key=ada).digest
    ci.add(json.loads(lab.cat(undone)))
    ci.attest(undone, type="withdrawn", key=ada)
    source.retract(runs["imported"], reason="wrong output", key=bob)
    source.export("catalog.jsonl", format="catalog")
    open_.add("catalog.jsonl")

    # A slowdown in one store, that another retracts.
    history(ci, "retracted", range(11), [100] * 11)
    for store in (ci, lab):
        (slow,) = history(store, "retracted", [11], {11: 200})
    lab.retract(slow.digest, reason="a busy machine", key=ada)
    return runs | {"slow": slow.digest}


def _histories(lab, ci, open_):
    history(lab, "split", range(5))
    history(ci, "split", range(3, 9))
    history(open_, "split", range(8, 12))

    # The same commits in short, and so too in a project that never spells them out.
    history(lab, "short", range(8))
    history(ci, "short", range(6, 12), digits=8)
    history(ci, "always-short", range(12), digits=7)

    history(lab, "rate", range(7), unit="GB/s")
    history(ci, "rate", range(7, 12), [1000 * value for value in SLOWER], unit="MB/s")
    history(open_, "rate", [0], [120], unit="GB/s", kernel="rival")

    history(lab, "branched", range(6), branch="main")
    history(ci, "branched", range(6, 12), branch="feature")
    # Two stores put the same runs on different branches, and the first to say so holds.
    history(open_, "disputed", range(12), branch="main", kernel="disputed")
    history(lab, "disputed", range(6, 12), branch="feature", kernel="disputed")

    history(ci, "recent", range(12), [100] * 11 + [200])
    history(lab, "faulty", range(12), [*SLOWER[:3], 0, *SLOWER[4:]])

    # Two stores give one implementation different projects, and a third corrects another's.
    for day, value in enumerate(SLOWER):
        stores = [(lab, "first"), (ci, "second")] if day < 8 else [(open_, "wrong")]
        document = bundle(
            value, "owned", size=6, at=f"2026-04-{day + 1:02}T00:00:00Z", commit=commit(day)
        )
        for store, project in stores:
            store.add(document, project=project)
        if day >= 8:
            open_.add(document, project="First", relabel=True)
    failure = {
        "size": 6,
        "at": "2026-04-03T01:00:00Z",
        "commit": commit(2),
        "status": "incorrect_shape",
    }
    add(ci, 1, "owned", **failure)


def _links(lab, ci, open_, ada, bob):
    """`open` links a history in `lab` to its sequel in `ci`, by each kind of thing."""

    def link(name, by, key=ada, sequel=None, **changed):
        old = {"project": name, "kernel": name, "gpu": f"GPU of {name}"}
        history(lab, name, range(6), **old)
        history(ci, sequel or name, range(6, 12), **old | changed)
        ends = (
            history(open_, name, [0], **old),
            history(open_, sequel or name, [6], **old | changed),
        )
        open_.link(*(by(open_, placings[0].digest) for placings in ends), key=key)

    def part(role):
        return lambda store, run: json.loads(store.cat(run))["spec"][f"{role}Digest"]

    def operation(store, run):
        return json.loads(store.cat(part("workload")(store, run)))["spec"]["operationSpecDigest"]

    link("by-machine", part("environment"), gpu="New GPU")
    link("by-kernel", part("implementation"), kernel="rewritten")
    link("by-workload", part("workload"), sequel="new-workload")
    link("by-operation", operation, sequel="new-operation")
    link("by-key", lambda store, run: store.show(run).comparison_key, sequel="new-key")
    link("by-run", lambda store, run: run, sequel="new-run", kernel="another")
    link("by-bob", part("workload"), bob, sequel="new-bob")
