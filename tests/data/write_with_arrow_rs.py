"""Writes the files under tests/data/arrow_rs, through the writer inside DataFusion.

With datafusion and pyarrow: python tests/data/write_with_arrow_rs.py tests/data/arrow_rs
"""

import sys
from decimal import Decimal

import datafusion
import pyarrow as pa

ROWS = 120
COLUMNS = {
    "flag": (pa.bool_(), lambda n: n % 3 == 0),
    "i8": (pa.int8(), lambda n: n),
    "i64": (pa.int64(), lambda n: n * 12345678901234),
    "u32": (pa.uint32(), lambda n: n % 2**32),
    "u64": (pa.uint64(), lambda n: n % 2**64),
    "f64": (pa.float64(), lambda n: n / 4 if n else float("nan")),
    "d9": (pa.decimal128(9, 2), lambda n: n * Decimal("1.25")),
    "d38": (pa.decimal128(38, 3), lambda n: n * Decimal("12345678901234567890.123")),
    "day": (pa.date32(), lambda n: n * 1000),
    "clock": (pa.time64("ns"), lambda n: abs(n) * 1000000001),
    "instant": (pa.timestamp("ns", "UTC"), lambda n: n * 86400123456789),
    "word": (pa.string_view(), lambda n: ["", "naïve", "more than twelve bytes"][n % 3]),
    "text": (pa.string(), lambda n: "é" * 40 + str(n)),  # Its bounds are cut to 64 bytes.
    "fixed": (pa.binary(2), lambda n: (n * 257).to_bytes(2, signed=True)),
}
LAYOUTS = {
    "default": {},
    "v2": {"writer_version": "2.0", "dictionary_enabled": "false", "compression": "lz4_raw"},
}


def main(folder: str) -> None:
    numbers = [None if row % 7 == 6 else row - ROWS // 2 for row in range(ROWS)]
    columns = {
        name: pa.array([None if n is None else make(n) for n in numbers], kind)
        for name, (kind, make) in COLUMNS.items()
    }
    context = datafusion.SessionContext()
    context.from_arrow(pa.table({"id": range(ROWS)} | columns), "sample")
    for name, settings in LAYOUTS.items():
        pairs = (settings | {"max_row_group_size": str(ROWS // 2)}).items()
        options = ", ".join(f"'format.{key}' '{setting}'" for key, setting in pairs)
        context.sql(f"COPY sample TO '{folder}/{name}.parquet' OPTIONS ({options})").collect()


if __name__ == "__main__":
    main(sys.argv[1])
