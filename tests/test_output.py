"""The output formats, read back by other programs."""

import csv
import io
import json
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

SAMPLES = {
    "BOOLEAN": ["true", "false"],
    "TINYINT": ["-128", "127"],
    "SMALLINT": ["-32768", "32767"],
    "INTEGER": ["-2147483648", "2147483647"],
    "BIGINT": ["-9223372036854775808", "9223372036854775807"],
    "HUGEINT": ["-" + "9" * 38, "9" * 38],
    "UTINYINT": ["0", "255"],
    "USMALLINT": ["0", "65535"],
    "UINTEGER": ["0", "4294967295"],
    "UBIGINT": ["0", "18446744073709551615"],
    "DECIMAL(2,2)": ["-0.05", "0.99"],
    "DECIMAL(18,3)": ["-999999999999999.999", "1.5"],
    "DECIMAL(38,10)": ["-1.25", "9" * 28 + ".0123456789"],
    "FLOAT": ["-1.5", "inf"],
    "DOUBLE": ["1e-300", "0.1"],
    "DATE": ["1969-12-31", "2024-02-29"],
    "TIME": ["00:00:00", "23:59:59.999999"],
    "TIMESTAMP": ["1900-01-01 00:00:00", "2024-02-29 12:34:56.789"],
    "TIMESTAMP_NS": ["1970-01-01 00:00:00", "2024-02-29 12:34:56.123456789"],
    "TIMESTAMPTZ": ["1970-01-01 00:00:00+00", "2024-02-29 12:34:56+02"],
    "INTERVAL": ["1 year 2 days 3 microseconds", "-5 hours"],
    "VARCHAR": ["é", 'longer than twelve bytes, with "quotes"\r\nand a line'],
    "BLOB": [r"\x00\xFF", "plain, and longer than twelve bytes"],
    "UUID": ["00000000-0000-0000-0000-000000000001", "f47ac10b-58cc-4372-a567-0e02b2c3d479"],
}
COLUMNS = ", ".join(
    f"CAST(CASE i % 5 WHEN 0 THEN '{a}' WHEN 1 THEN NULL ELSE '{b}' END AS {name}) AS \"{name}\""
    for name, (a, b) in SAMPLES.items()
)


def every_type(row_count):
    return f"SELECT {COLUMNS}, NULL AS nothing FROM range({row_count}) t(i)"


@pytest.fixture(scope="module")
def oracle():
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        yield connection


def printed(volley, sql, output_format):
    process = volley.run("sql", "--format", output_format, input=sql)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.parametrize("row_count", [0, 1, 65, 4100])
def test_arrow_equals_duckdbs(volley, oracle, row_count):
    sql = every_type(row_count)
    actual, expected = volley.query(sql), oracle.sql(sql).to_arrow_table()
    assert actual.schema == expected.schema
    assert actual.equals(expected)


def test_each_result_is_its_own_arrow_stream(volley):
    process = volley.run("sql", "--format=arrow", "SELECT 1 AS a; SELECT 'x' AS b", text=False)
    source = pa.BufferReader(process.stdout)
    tables = [pa.ipc.open_stream(source).read_all().to_pydict() for _ in range(2)]
    assert tables == [{"a": [1]}, {"b": ["x"]}]
    assert source.read() == b""


@pytest.mark.parametrize(
    "expression", [f"CAST('1{'0' * 38}' AS HUGEINT)", "INTERVAL '3000000 hours'"]
)
def test_a_value_that_arrow_cannot_hold_is_an_error(volley, expression):
    process = volley.run("sql", "--format=arrow", f"SELECT {expression} AS big", text=False)
    assert (process.returncode, process.stdout) == (1, b"")
    assert b'column "big"' in process.stderr and b"does not fit Arrow" in process.stderr


def test_csv_holds_duckdbs_text(volley, oracle):
    sql = every_type(4100)
    header, *rows = csv.reader(io.StringIO(printed(volley, sql, "csv"), newline=""), strict=True)
    expected = oracle.sql(f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM ({sql})").fetchall()
    assert header == [*SAMPLES, "nothing"]
    assert list(map(tuple, rows)) == expected


def test_csv_tells_null_from_empty(volley):
    sql = """SELECT NULL AS a, '' AS "b,c", ' "x" ' AS d"""
    assert printed(volley, sql, "csv") == 'a,"b,c",d\n,""," ""x"" "\n'
    assert printed(volley, "SELECT 1 AS a WHERE false", "csv") == "a\n"


def test_a_value_larger_than_the_output_buffer(volley):
    sql = "SELECT repeat('ab', 300000) AS a"
    assert printed(volley, sql, "csv") == "a\n" + "ab" * 300000 + "\n"


def read_jsonl(volley, sql):
    lines = printed(volley, sql, "jsonl").split("\n")[:-1]
    return [json.loads(line, parse_float=Decimal, parse_constant=pytest.fail) for line in lines]


def test_jsonl_keeps_every_digit(volley, oracle):
    sql = every_type(2)
    first, nulls = read_jsonl(volley, sql)
    texts = oracle.sql(f"SELECT COLUMNS(*)::VARCHAR FROM ({sql})").fetchall()[0]
    for name, text in zip(SAMPLES, texts, strict=False):
        is_number = name.endswith("INT") or name.startswith(("DEC", "INTEGER", "UINT", "FL", "DO"))
        assert first[name] == (True if name == "BOOLEAN" else Decimal(text) if is_number else text)
    assert nulls == dict.fromkeys([*SAMPLES, "nothing"])


def test_jsonl_is_valid_for_any_value_and_name(volley):
    sql = r"""SELECT 'nan'::DOUBLE AS a, '-inf'::FLOAT AS a, 'inf'::DOUBLE AS a_1,
              chr(0) || chr(31) || chr(9) || '\"😀' AS "q""\" """
    assert read_jsonl(volley, sql) == [
        {"a": "NaN", "a_2": "-Infinity", "a_1": "Infinity", 'q"\\': '\0\x1f\t\\"😀'}
    ]


def test_jsonl_takes_json_into_the_line(volley):
    sql = r"""SELECT E'{"a":\n [1.50, "x"]}'::JSON AS j, '[1]' AS text"""
    assert printed(volley, sql, "jsonl") == '{"j":{"a":[1.50,"x"]},"text":"[1]"}\n'


def test_a_table_aligns_by_display_width(volley):
    sql = """SELECT * FROM (VALUES ('日本', 1.50, true), ('e' || chr(769), -20.00, NULL),
             ('a' || chr(10) || chr(27), NULL, false)) t(name, n, ok)"""
    assert printed(volley, sql, "table").splitlines() == [
        " name    |      n | ok",
        "---------+--------+-------",
        " 日本    |   1.50 | true",
        " e\u0301       | -20.00 | NULL",
        r" a\n\x1B |   NULL | false",
        "(3 rows)",
    ]


def test_a_table_elides_long_results_and_cells(volley):
    lines = printed(volley, "SELECT * FROM range(1000000)", "table").splitlines()
    assert [int(line) for line in lines[2:-1]] == list(range(100))
    assert lines[-1].startswith("(1000000 rows, the first 100 shown")
    lines = printed(volley, "SELECT repeat('x', 999)", "table").splitlines()
    assert lines[2:] == [" " + "x" * 200 + "...", "(1 row)"]
