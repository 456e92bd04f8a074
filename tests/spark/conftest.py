import pytest

from kistore import spark


@pytest.fixture(scope="session")
def session(pytestconfig, tmp_path_factory):
    if not pytestconfig.getoption("--spark"):
        pytest.skip(
            "Spark is slow to start, and needs Java and the spark extra: "
            "run `pytest -n0 tests/spark --spark`"
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("spark"))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        started = spark.local_session("1g")
    started.conf.set("spark.sql.shuffle.partitions", 3)
    yield started
    started.stop()
