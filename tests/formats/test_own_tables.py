"""Tables whose columns the user named."""

import shlex
from pathlib import Path

import pytest

from kistore import Store
from tests.formats.reading import FACTS, FLAGS, groups, ranked, specs, write
from tests.support import cli, git

GEMM = """kernel,M,N,K,median_ms,gflops,max_abs_err,passed
naive,512,512,512,2.5,107.4,0.001,true
tiled,512,512,512,0.5,536.9,0.002,true
broken,512,512,512,0.1,2684.4,3.5,false
"""
MICROS = "kernel,n,Latency [µs]\nnaive,8,2.5\ntiled,8,1.5\n"


def test_each_kind_of_column_is_told_apart(store):
    result = store.add(write("gemm.csv", GEMM), **FACTS)
    (group,) = groups(store)
    assert [(run.title, run.value) for run in group.runs] == [("tiled", 5e5), ("naive", 25e5)]
    assert group.excluded_count == 1
    assert [w["axes"] for w in specs(store, result, "WorkloadCase")] == [dict.fromkeys("mnk", 512)]
    errors = {run["correctness"]["maximumAbsoluteError"] for run in specs(store, result)}
    assert errors == {0.001, 0.002, 3.5}
    assert "ranked median_ms" in result.remarks[0]


@pytest.mark.parametrize(
    "saved",
    [
        MICROS.replace("\n", "\r\n").encode("cp1252"),
        MICROS.encode("utf-16"),
        MICROS.encode("utf-8-sig"),
        MICROS.replace(",", ";").replace(".", ",").encode(),
        "Notes\n\n```\n| kernel | n | Latency [µs] |\n|---|--:|--:|\n| naive | 8 | 2.5 |\n"
        "| `tiled` | 8 | **1.5** |\n```\n".encode(),
    ],
)
def test_a_table_reads_alike_however_it_was_saved(saved):
    other = Path("t.md" if b"|" in saved else "t.csv")
    other.write_bytes(saved)
    assert Store.digest(other, **FACTS) == Store.digest(write("clean/t.csv", MICROS), **FACTS)


def test_cells_may_hold_units_and_sizes(store):
    text = "kernel,size,bandwidth\na,1024x512,14.9 GB/s\nb,1024x512,30 GB/s\n"
    result = store.add(write("copy.csv", text), **FACTS)
    assert ranked(store) == [[30, 14.9]]
    assert sorted(specs(store, result, "WorkloadCase")[0]["axes"].values()) == [512, 1024]


def test_each_cell_is_in_its_own_unit(store):
    store.add(write("t.csv", "kernel,time\na,1.5 ms\nb,900 us\n"), **FACTS)
    assert ranked(store) == [[9e5, 15e5]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n,torch_ms,triton_ms\n8,2.5,1.5\n", [[15e5, 25e5]]),
        ("who,n,time_ms\nme,8,2.5\nyou,8,1.5\n", [[15e5, 25e5]]),
        ("kernel,tile,n,time_ms\na,16,8,2.5\nb,32,8,1.5\n", [[15e5, 25e5]]),
        ("kernel,ref_ms,time_ms\na,9,2.5\nb,8,1.5\n", [[15e5, 25e5]]),
        ("kernel,prep_s,TFLOPS,time_ms\na,9,1,2.5\nb,8,2,1.5\n", [[15e5, 25e5]]),
        ("n,cublas_ms,mine_ms,correct\n8,2.5,1.5,False\n", [[25e5]]),
    ],
)
def test_doubt_stores_nothing_and_gives_a_command_that_works(store, text, expected):
    head = git(store, "rev-parse", "HEAD")
    refused = cli(store, "add", write("my table.csv", text), *FLAGS)
    assert (refused.code, git(store, "rev-parse", "HEAD")) == (3, head)
    assert cli(store, *shlex.split(refused.err.splitlines()[-1])[1:]).code == 0
    assert ranked(store) == expected


@pytest.mark.parametrize("header", ["t", "mystery", "occupancy"])
def test_a_measured_column_is_never_silently_a_parameter(store, header):
    text = f"kernel,n,time_ms,{header}\na,8,2.5,0.31\nb,8,1.5,0.62\n"
    store.add(write("t.csv", text), **FACTS)
    assert ranked(store) == [[15e5, 25e5]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("N,kernel,time_ns\n8,a,2\n,b,1\n9,a,100\n,b,40\n", [[1, 2], [40, 100]]),
        ("GPU,kernel,TFLOPS\nA100,a,220\n,b,200\nH100,a,350\n,b,600\n", [[220, 200], [600, 350]]),
        ("kernel,N=8 (ns),N=9 (ns)\na,2,100\nb,1,40\n", [[1, 2], [40, 100]]),
        ("kernel,512,1024\na,2 ns,100 ns\nb,1 ns,40 ns\n", [[1, 2], [40, 100]]),
        ("kernel,A100 (ns),H100 (ns)\na,2,100\nb,1,40\n", [[1, 2], [40, 100]]),
        ("kernel,TFLOPS,compile_s\na,100,2\nb,300,30\n", [[300, 100]]),
        ("kernel,trial,time_ns\na,1,2\na,2,4\nb,1,1\nb,2,9\n", [[3, 5]]),
        ("kernel,throughput\na,900 GB/s\nb,1.2 TB/s\n", [[1200, 900]]),
        ("kernel,time_ns,max_abs_err\na,2,1e-6\nb,1,nan\n", [[2]]),
        ("kernel,n,time_ns\na,8,2\nsum,8,3\nTotal,16,5\n", [[2, 3]]),
        ("kernel,time_ns,failed\na,2,False\nb,1,True\n", [[2]]),
        ("kernel,time_ns,error\na,2,\nb,1,illegal memory access\n", [[2]]),
        ("kernel,time_ns,mismatches\na,2,0\nb,1,5531\n", [[2]]),
    ],
)
def test_a_table_ranks_as_its_author_means_it(store, text, expected):
    store.add(write("t.csv", text), **FACTS)
    assert ranked(store) == expected


def test_a_blank_never_makes_two_results_one(store):
    text = "kernel,N,time_ms\na,8,2\nb,,1\na,9,100\nb,,40\n"
    assert ":5: N: is empty" in cli(store, "add", write("t.csv", text), *FLAGS).err


def test_the_order_of_columns_changes_no_digest():
    mirrored = "\n".join(",".join(reversed(line.split(","))) for line in GEMM.splitlines())
    both = write("a/t.csv", GEMM), write("b/t.csv", mirrored)
    assert len({frozenset(i.digest for i in Store.digest(p, **FACTS)) for p in both}) == 1


def test_a_check_beside_name_and_value_is_never_silently_a_parameter(store):
    path = write("t.csv", "name,provider,value,unit,passed\nk,a,2,ms,true\nk,b,1,ms,false\n")
    assert "passed looks measured" in cli(store, "add", path, *FLAGS, "--dry-run").err
    store.add(path, value="value", **FACTS)
    (group,) = groups(store)
    assert ([run.title for run in group.runs], group.excluded_count) == (["a"], 1)
