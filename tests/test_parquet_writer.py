"""pyarrow and DuckDB read the sample file that tests/unit/parquet_writer_test.c writes."""

import math
import subprocess
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from tests.build import BUILD, TIMEOUT_SECONDS

ROW_COUNT = 130_001
LABEL = "a label that is too long to lie in a view"
COLUMNS = {
    "flag": (pa.bool_(), lambda i: i % 3 == 0),
    "small": (pa.int32(), lambda i: 1000 - i),
    "big": (pa.int64(), lambda i: i * i),
    "ratio": (pa.float64(), lambda i: math.nan if i == 125_000 else i / 4),
    "price": (pa.decimal128(18, 2), lambda i: Decimal((i - 70_000) * 12345678901).scaleb(-2)),
    "tax": (pa.decimal128(4, 3), lambda i: Decimal(i % 1000).scaleb(-3)),
    "day": (pa.date32(), lambda i: i % 9000 - 100),
    "moment": (pa.timestamp("us"), lambda i: (i - 5) * 1_000_001),
    "label": (pa.string(), lambda i: f"{LABEL[: i % 40]}{i}" if i % 11 else ""),
    "nothing": (pa.string(), lambda i: None),
}


def write_sample(folder, row_count):
    path = folder / "sample.parquet"
    command = [BUILD / "unit" / "parquet_writer_test", path, str(row_count)]
    subprocess.run(command, check=True, timeout=TIMEOUT_SECONDS)
    return path


def expected_table(row_count):
    def column(name, kind, value):
        rows = range(row_count)
        return pa.array([value(i) if name == "big" or i % 7 != 6 else None for i in rows], kind)

    return pa.table({name: column(name, *how) for name, how in COLUMNS.items()})


def comparable(table):
    """Arrow's NaN differs from itself, and its text does not."""
    return table.set_column(3, "ratio", table["ratio"].cast(pa.string()))


@pytest.mark.parametrize("row_count", [0, 1, 9, ROW_COUNT])
def test_other_readers_see_the_rows(tmp_path, row_count):
    path = write_sample(tmp_path, row_count)
    expected = expected_table(row_count)
    for table in pq.read_table(path), pa.table(duckdb.read_parquet(str(path))):
        assert table.schema.types == expected.schema.types
        assert comparable(table).equals(comparable(expected))


def test_statistics_describe_each_row_group(tmp_path):
    file = pq.ParquetFile(write_sample(tmp_path, ROW_COUNT))
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    assert [group.num_rows for group in groups] == [122_880, 7121]
    for number, group in enumerate(groups):
        rows = file.read_row_group(number)
        for at, name in enumerate(COLUMNS):
            statistics = group.column(at).statistics
            assert statistics.null_count == rows[name].null_count
            if name == "nothing" or (name, number) == ("ratio", 1):
                assert not statistics.has_min_max
            else:
                assert {"min": statistics.min, "max": statistics.max} == pc.min_max(
                    rows[name]
                ).as_py()
    assert math.copysign(1, groups[0].column(3).statistics.min) == -1
