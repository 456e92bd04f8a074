import re

import pytest

from kistore import InputError, UsageError
from tests.support import assert_sound, cli, ssh_key, table
from tests.timeline.conftest import measure

pytestmark = pytest.mark.filterwarnings("ignore:you have no signing key")


def follow_the_suggestions(store):
    commands = re.findall(r"kistore (link .*)", cli(store, "check", "--since", "HEAD~1").out)
    assert [cli(store, *command.split()).code for command in commands] == [0] * len(commands)
    return commands


def test_a_rename_is_suggested_and_then_judged(store):
    measure(store, "v1", {"sort": 100, "merge": 5, "kept": 1})
    measure(store, "v2", {"sort_ints": 200, "merge_runs": 5, "kept": 1})
    assert sorted(follow_the_suggestions(store)) == ["link merge merge_runs", "link sort sort_ints"]
    result = store.check("HEAD~3")
    assert ([v.change for v in result.regressions], result.vanished, result.no_baseline) == (
        [1],
        [],
        [],
    )
    assert store.diff("v1", "v2").only_before == []
    (found,) = store.trend("sort_ints").benchmarks
    assert [(point.value, point.is_break) for point in found.points] == [(1e5, False), (2e5, True)]
    assert [group.size for group in store.rank("sort_ints").groups] == [1]
    assert store.link("sort", "sort_ints").commit is None
    assert_sound(store)


def test_one_link_moves_a_whole_suite_to_a_new_runner(store):
    measure(store, "v1", {"a": 100, "b": 100}, hardware="Old CPU")
    measure(store, "v2", {"a": 100, "b": 200}, hardware="New CPU")
    assert len(follow_the_suggestions(store)) == 1
    assert [view.change for view in store.check("HEAD~2").regressions] == [1]


def test_a_renamed_kernel(store):
    store.add(table(("a", "old", 100, 1, "v1"), ("b", "old", 100, 1, "v1")))
    store.add(table(("a", "new", 200, 2, "v2"), ("b", "new", 100, 2, "v2")))
    store.link("old", "new")
    assert len(store.check("HEAD~2").regressions) == 1


def test_a_link_can_be_withdrawn(store):
    measure(store, "v1", {"a": 100})
    measure(store, "v2", {"b": 200})
    store.attest(store.link("a", "b").digest, type="withdrawn")
    assert len(store.trend().benchmarks) == 2


def test_under_a_policy_a_link_takes_a_maintainer(store):
    for version, name in enumerate("abc"):
        measure(store, f"v{version}", {name: 100})
    admin, stranger = ssh_key(".", "admin"), ssh_key(".", "stranger")
    store.link("a", "b")
    store.trust_init("admin", key=admin)
    assert len(store.trend().benchmarks) == 2  # What was in force is kept.
    with pytest.raises(UsageError, match="needs an SSH key"):
        store.link("b", "c")
    with pytest.warns(UserWarning, match="not a maintainer"):
        store.link("b", "c", key=stranger)
    assert len(store.trend().benchmarks) == 2
    store.link("c", "b", key=admin)
    assert len(store.trend().benchmarks) == 1


@pytest.mark.parametrize(("old", "new"), [("a", "a"), ("a", "H100"), ("a", "beside")])
def test_a_link_that_joins_nothing_is_refused(store, old, new):
    measure(store, "v1", {"a": 100, "beside": 1})
    with pytest.raises(InputError):
        store.link(old, new)
