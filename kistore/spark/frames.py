"""Handing a DataFrame's rows to our rules. Spark does all the moving."""

from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import pyarrow
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from kistore.batches import batched

# A named tuple, with the columns of its DataFrame.
Row = Any
Work = Callable[[Iterator[Row]], Iterable[Sequence[Any]]]

_BATCH = 10_000


def schema_of(columns: Mapping[str, str]) -> str:
    return ", ".join(f"`{name}` {type}" for name, type in columns.items())


def by_key(
    frame: DataFrame, keys: Sequence[str], work: Work, columns: Mapping[str, str]
) -> DataFrame:
    """`work` gets all the rows that share `keys`, and gives rows with `columns`.

    `applyInArrow` would do, but it builds a table for each key, and most keys have a few rows.
    """
    schema = StructType.fromDDL(schema_of(columns))
    assert isinstance(schema, StructType)
    names, arrow_schema = frame.columns, to_arrow_schema(schema)

    def each_partition(batches: Iterable[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
        make = namedtuple("Row", names)  # type: ignore[misc]
        rows = (row for batch in batches for row in map(make, *batch.to_pydict().values()))
        results = (made for _, alike in groupby(rows, attrgetter(*keys)) for made in work(alike))
        for batch in batched(results, _BATCH):
            yield pyarrow.record_batch(list(zip(*batch, strict=True)), schema=arrow_schema)

    return frame.repartition(*keys).sortWithinPartitions(*keys).mapInArrow(each_partition, schema)
