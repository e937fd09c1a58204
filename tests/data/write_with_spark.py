"""Writes the folders under tests/data/spark, which are committed so that the tests need no JVM.

With pyspark and Java 17: python tests/data/write_with_spark.py tests/data/spark
"""

import os
import sys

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
LAYOUTS = {
    "default": {},
    "v2": {"parquet.writer.version": "v2", "spark.sql.parquet.compression.codec": "zstd"},
    "legacy": {
        "spark.sql.parquet.writeLegacyFormat": "true",
        "spark.sql.parquet.compression.codec": "lz4",
    },
}


def write(folder: str, layouts: dict[str, dict[str, str]], rows: int) -> None:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    spark = (
        SparkSession.builder.master("local[1]")
        .config("spark.ui.enabled", "false")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.sql.session.timeZone", "UTC")
        .getOrCreate()
    )
    flat = [f"IF(id % 7 = 6, NULL, {sql}) AS {name}" for name, sql in COLUMNS.items()]
    frame = spark.range(rows).selectExpr("id", *NESTED, *flat)
    for name, settings in layouts.items():
        for key, setting in settings.items():
            spark.conf.set(key, setting)
        writer = frame.write.mode("overwrite").option("maxRecordsPerFile", rows // 2)
        writer.parquet(f"{folder}/{name}")
        for key in settings:
            spark.conf.unset(key)
    spark.stop()


if __name__ == "__main__":
    write(sys.argv[1], LAYOUTS, ROWS)
