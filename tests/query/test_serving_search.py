"""The index of serving runs follows the store."""

from tests.query.test_serving import serving_bundle
from tests.support import git


def test_search_finds_the_serving_runs_of_the_commit_that_it_reads(store):
    def found(at=None):
        queries = ("vllm", "llama gpu:H200", "gpu:GH200 dtype:bf16", "gpu:vllm", "sparrow")
        return [store.search(query, at=at).serving.runs for query in queries]

    first = serving_bundle(900, 800)
    store.add(first)
    before = git(store, "rev-parse", "HEAD")
    assert found() == [1, 1, 0, 0, 0]
    store.add(serving_bundle(100, 900, gpu="NVIDIA GH200"))
    assert found() == [2, 1, 1, 0, 0]
    first["model"]["metadata"] = {"name": "sparrow"}
    store.add(first, relabel=True)
    assert found() == [2, 1, 1, 0, 2]
    assert found(before) == [1, 1, 0, 0, 0]
    git(store, "reset", "-q", "--hard", before)
    assert found() == [1, 1, 0, 0, 0]


def test_a_question_about_servers_of_one_size_gives_the_best_first(store):
    store.add([serving_bundle(rate, 800) for rate in (100, 200)])
    store.add(serving_bundle(900, 800, gpu="NVIDIA GH200"))
    found = store.search("who serves llama best on 8 GPUs")
    assert found.understood.terms == ["llama", "gpus:8"]
    assert [cohort.value for cohort in found.serving.cohorts] == [900, 200]
    assert store.search("llama on 4 GPUs").hints == ["No run matches gpus:4."]
