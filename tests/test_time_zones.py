"""Time zones outside SQL text: every zone's rules, output, pruning and the files."""

import json
import os
import shutil
import zoneinfo
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SECOND = timedelta(seconds=1)


def offset_at(zone, seconds):
    return (EPOCH + seconds * SECOND).astimezone(zone).utcoffset() // SECOND


def changes(zone, years):
    """The first second of each new offset, by bisection between samples two months apart."""
    step = 60 * 86400
    for year in years:
        first = (datetime(year, 1, 1, tzinfo=UTC) - EPOCH) // SECOND
        for low in range(first, first + 366 * 86400, step):
            high, before = low + step, offset_at(zone, low)
            if offset_at(zone, high) == before:
                continue
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset_at(zone, middle) == before else (low, middle)
            yield high


def test_every_zone_agrees_with_zoneinfo_around_its_changes(volley, tmp_path):
    years = [1883, 1892, 1898, 1919, 1945, 1985, 2011, 2024, 2037, 2038, 2184, 2500]
    names = volley.query("SELECT name FROM pg_timezone_names() WHERE name LIKE '%/%'")["name"]
    names = sorted(set(names.to_pylist()) & zoneinfo.available_timezones())
    assert len(names) > 400
    rows = []
    for name in names:
        zone = zoneinfo.ZoneInfo(name)
        for change in changes(zone, years):
            before, after = offset_at(zone, change - 1), offset_at(zone, change)
            # From the first reading of the new clock on, readings are the new clock's.
            rows.append((name, change - 1, before, change + after - 1, before))
            rows.append((name, change, after, change + after, after))
    columns = ["z", "instant", "shown", "reading", "meant"]
    pq.write_table(pa.table(list(zip(*rows, strict=True)), columns), tmp_path / "changes.parquet")
    wrong = volley.query(f"""
        FROM '{tmp_path}/changes.parquet'
        WHERE epoch(to_timestamp(instant) AT TIME ZONE z) <> instant + shown
           OR epoch(make_timestamp(reading * 1000000) AT TIME ZONE z) <> reading - meant""")
    assert len(rows) > 3000
    assert wrong.to_pylist() == []


SAMPLE = "SELECT TIMESTAMPTZ '2024-01-01 00:00:00+00' AS t"
IN_KATHMANDU = ("--set", "time_zone=asia/kathmandu")


def test_text_formats_show_the_zone(volley):
    def printed(form, sql=SAMPLE):
        return volley.run("sql", "--format", form, *IN_KATHMANDU, sql).stdout

    shown = "2024-01-01 05:45:00+05:45"
    assert printed("csv") == f"t\n{shown}\n"
    assert shown in printed("table")
    assert json.loads(printed("jsonl", f"SELECT t, [t] AS l FROM ({SAMPLE})")) == {
        "t": shown,
        "l": [shown],
    }


@pytest.mark.parametrize(
    ("setting", "exported"),
    [("asia/kathmandu", "Asia/Kathmandu"), ("UTC+05:30", "+05:30"), ("JST", "Asia/Tokyo")],
)
def test_arrow_names_the_zone(volley, setting, exported):
    sql = f"SELECT t, [t::TIMESTAMPTZ_NS] AS l FROM ({SAMPLE})"
    table = volley.query(sql, "--set", f"time_zone={setting}")
    assert table["t"].type == pa.timestamp("us", exported)
    assert table["l"].type.value_type == pa.timestamp("ns", exported)
    assert table["t"][0].as_py() == datetime(2024, 1, 1, tzinfo=UTC)


def test_arrow_has_every_unit(volley):
    units = {"s": "TIMESTAMP_S", "ms": "TIMESTAMP_MS", "us": "TIMESTAMP", "ns": "TIMESTAMP_NS"}
    casts = ", ".join(f"x::{name} AS {unit}" for unit, name in units.items())
    sql = f"SELECT {casts} FROM (VALUES ('1960-01-02 03:04:05'), (NULL)) v(x)"
    moments = [datetime.fromisoformat("1960-01-02 03:04:05"), None]
    expected = pa.table({unit: pa.array(moments, pa.timestamp(unit)) for unit in units})
    assert volley.query(sql).equals(expected)


def test_statistics_prune_in_the_zone(volley, tmp_path):
    path = tmp_path / "t.parquet"

    def instants(*texts):
        return [datetime.fromisoformat(text + "+00:00") for text in texts]

    # In New York, the first group runs from 01:10 through 01:50 to 01:20.
    groups = instants("2024-11-03 05:10", "2024-11-03 05:50", "2024-11-03 06:20")
    groups += instants("2024-07-02 01:00", "2024-07-02 02:00", "2024-07-02 03:00")
    groups += instants("2024-01-01 00:00", "2024-01-01 01:00", "2024-01-01 02:00")
    table = pa.table({"t": groups, "s": [f"<{i}>" for i in range(9)]})
    options = {"use_dictionary": False, "write_page_checksum": True, "write_statistics": ["t"]}
    pq.write_table(table, path, row_group_size=3, compression="none", **options)
    # Reading the last group fails.
    middle = (groups[7] - EPOCH) // timedelta(microseconds=1)
    path.write_bytes(path.read_bytes().replace(middle.to_bytes(8, "little"), bytes(8)))

    def matches(condition):
        sql = f"SET time_zone = 'America/New_York'; SELECT s FROM '{path}' WHERE {condition}"
        return volley.query(sql)["s"].to_pylist()

    assert matches("t::TIMESTAMP > TIMESTAMP '2024-11-03 01:40'") == ["<1>"]
    assert matches("t::DATE = DATE '2024-07-01'") == ["<3>", "<4>", "<5>"]
    assert matches("t::TIMESTAMP = TIMESTAMP '2024-07-01 22:00'") == ["<4>"]
    assert "checksum" in volley.error(f"FROM '{path}' WHERE t::DATE = DATE '2024-01-01'")


def test_only_a_named_zone_needs_the_files(volley, tmp_path):
    def run(sql):
        return volley.run("sql", sql, env=os.environ | {"TZDIR": str(tmp_path)})

    assert run(f"SET time_zone = 'UTC+2'; {SAMPLE}").stdout == "t\n2024-01-01 02:00:00+02\n"
    lenient = "SELECT TRY_CAST('2024-01-01 00:00 Asia/Tokyo' AS TIMESTAMPTZ)"
    assert f'cannot read the time zone file "{tmp_path}/tzdata.zi"' in run(lenient).stderr
    shutil.copy("/usr/share/zoneinfo/tzdata.zi", tmp_path)
    (tmp_path / "Asia").mkdir()
    (tmp_path / "Asia/Tokyo").write_bytes(b"TZif2 and no more")
    assert 'Asia/Tokyo": it is missing or damaged' in run(lenient).stderr
