"""Writes the files under tests/data/spark, which are committed so that the tests need no JVM.

With pyspark and Java 17: python tests/data/write_with_spark.py tests/data/spark
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

ROWS = 120
# Every flat type of Spark, as an expression over the row number.
COLUMNS = {
    "flag": "id % 3 = 0",
    "i8": "CAST(id % 256 - 128 AS TINYINT)",
    "i16": "CAST(id % 120 * 500 - 30000 AS SMALLINT)",
    "i32": "CAST(id % 5 - 2 AS INT)",
    "i64": "(id - 60) * 12345678901234",
    "f32": "CAST(IF(id = 50, 'NaN', CAST(id / 8 - 5 AS STRING)) AS FLOAT)",
    "f64": "IF(id = 51, DOUBLE('NaN'), id / 4 - 9)",
    "d9": "CAST((id - 60) * 1.25 AS DECIMAL(9, 2))",
    "d18": "CAST((id - 60) * 1234567.8901 AS DECIMAL(18, 4))",
    "d38": "CAST((id - 60) * 12345678901234567890.123 AS DECIMAL(38, 10))",
    "day": "DATE '1969-12-01' + CAST(id AS INT)",
    "instant": "timestamp_micros(IF(id = 1, 253402300799999999, (id - 60) * 86400123457))",
    "local": "CAST(timestamp_micros((id - 60) * 86400123457) AS TIMESTAMP_NTZ)",
    "word": "element_at(array('', 'naïve', '日本語', 'more than twelve bytes'), INT(id % 4 + 1))",
    "text": "concat(IF(id % 2 = 0, 'é', 'e'), id)",
    "bytes": "unhex(hex(id * 257))",
}
NESTED = [
    "array(id) AS list",
    "map('k', id) AS map",
    "named_struct('a', id, 'b', array(named_struct('c', 'x'))) AS struct",
]
# Either side of the calendar reform, of leap days that only the Julian calendar has, and of 1900.
ANCIENT_DAYS = ["0001-01-01", "0100-02-28", "0100-03-01", "0300-03-01", "1000-01-01", "1200-02-29"]
ANCIENT_DAYS += ["1500-02-28", "1500-03-01", "1582-10-04", "1582-10-15", "1899-12-31", "2024-02-29"]
ANCIENT_CLOCK = "23:45:06.789"

PREFIX = "spark.sql.parquet."
LAYOUTS = {
    "default": {},
    "v2": {
        "parquet.writer.version": "v2",
        PREFIX + "compression.codec": "zstd",
        PREFIX + "outputTimestampType": "TIMESTAMP_MICROS",
    },
    "legacy": {PREFIX + "writeLegacyFormat": "true", PREFIX + "compression.codec": "lz4"},
}
JULIAN = {
    PREFIX + "datetimeRebaseModeInWrite": "LEGACY",
    PREFIX + "int96RebaseModeInWrite": "LEGACY",
}
CALENDARS = {
    "gregorian": dict.fromkeys(JULIAN, "CORRECTED"),
    "julian_int96": JULIAN,
    "julian_micros": JULIAN | {PREFIX + "outputTimestampType": "TIMESTAMP_MICROS"},
    "julian_millis": JULIAN | {PREFIX + "outputTimestampType": "TIMESTAMP_MILLIS"},
    "julian_paris": JULIAN | {"spark.sql.session.timeZone": "Europe/Paris"},
}


def start() -> "SparkSession":
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    return (
        SparkSession.builder.master("local[1]")
        .config("spark.ui.enabled", "false")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.sql.session.timeZone", "UTC")
        .getOrCreate()
    )


def every_type(rows: int) -> str:
    flat = [f"IF(id % 7 = 6, NULL, {sql}) AS {name}" for name, sql in COLUMNS.items()]
    return f"SELECT id, {', '.join(NESTED + flat)} FROM range({rows})"


def ancient() -> str:
    moments = ", ".join(f"('{day} {ANCIENT_CLOCK}')" for day in ANCIENT_DAYS)
    columns = "DATE(t) AS day, TIMESTAMP(t) AS instant, CAST(t AS TIMESTAMP_NTZ) AS local"
    return f"SELECT {columns} FROM VALUES {moments} AS moments(t)"


def write(spark: "SparkSession", sql: str, path: str, settings: dict[str, str]) -> None:
    session = spark.newSession()
    for key, setting in settings.items():
        session.conf.set(key, setting)
    with tempfile.TemporaryDirectory() as folder:
        session.sql(sql).write.mode("overwrite").parquet(folder)
        (part,) = Path(folder).glob("part-*")
        shutil.move(part, path)


def main(folder: str) -> None:
    spark = start()
    for name, settings in LAYOUTS.items():
        write(spark, every_type(ROWS), f"{folder}/{name}.parquet", settings)
    for name, settings in CALENDARS.items():
        write(spark, ancient(), f"{folder}/{name}.parquet", settings)
    parts = spark.sql("SELECT id, IF(id < 2, 2024, NULL) AS year FROM range(3)")
    parts.write.mode("overwrite").partitionBy("year").parquet(f"{folder}/partitioned")
    spark.stop()


if __name__ == "__main__":
    main(sys.argv[1])
