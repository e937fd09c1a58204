"""Functions, aggregates and text conversions against DuckDB, on extreme and random values."""

import itertools
import json
import math
import operator
import random
import re
import struct
import subprocess

import duckdb
import pytest

from tests.build import BUILD, ROOT
from tests.sqllogic.engines import run_volley

REFERENCE = ROOT / "docs" / "functions.md"
ROWS_MAX = 400
FAILING_ROWS_MAX = 20  # Each takes a statement.
POOL_NAME = r"(?<!%\d)\$([a-z]\w*)"


@pytest.fixture(scope="module")
def oracle():
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        # Its optimizer turns some averages into a sum and a division, which round twice.
        connection.execute("PRAGMA disable_optimizer")
        for name, values in POOLS.items():
            connection.execute(f'SET VARIABLE "{name}" = [{", ".join(values)}]')
        yield connection


def test_reference_is_current():
    generated = subprocess.run([BUILD / "function_docs"], capture_output=True, check=True)
    assert generated.stdout.decode() == REFERENCE.read_text()


def test_every_example(volley, oracle):
    rows = [line for line in REFERENCE.read_text().splitlines() if line.startswith("| `")]
    assert len(rows) > 100
    examples = [re.search(r"`([^`]+)` \| `([^`]+)` \|$", row.replace("\\|", "|")) for row in rows]
    sql = "SELECT " + ", ".join(
        f"coalesce((SELECT {example[1]})::VARCHAR, 'NULL') AS c{i}"
        for i, example in enumerate(examples)
    )
    expected = [(example[1], example[2]) for example in examples]
    for results in (volley.query(sql).to_pylist()[0].values(), oracle.execute(sql).fetchone()):
        assert [(text, got) for (text, _), got in zip(expected, results, strict=True)] == expected


def test_no_function_of_duckdb_is_taken_for_a_typing_error(oracle):
    names = oracle.execute(
        "SELECT DISTINCT function_name FROM duckdb_functions() "
        "WHERE function_type IN ('scalar', 'aggregate', 'macro', 'window') "
        "AND regexp_full_match(function_name, '[a-z][a-z0-9_]*')"
    ).fetchall()
    assert len(names) > 500
    outcomes = run_volley([f'SELECT "{name}"()' for (name,) in names])
    assert [outcome.error for outcome in outcomes if "does not exist" in str(outcome.error)] == []


def quote(text):
    return "NULL" if text is None else "'" + str(text).replace("'", "''") + "'"


def typed(type_name, *texts):
    return [f"{quote(text)}::{type_name}" for text in (*texts, None)]


def make_pools():
    """Lists of SQL values by name. Each is of one type."""
    rng = random.Random(1)

    def some(count, make):
        return [make() for _ in range(count)]

    def words(alphabet, count, length_max):
        return some(count, lambda: "".join(rng.choices(alphabet, k=rng.randint(0, length_max))))

    def integers(bits):
        top = 2 ** (bits - 1)
        wide = some(12, lambda: rng.randrange(-top, top) >> rng.randrange(bits))
        return [0, 1, -1, 5, -15, 25, top - 1, -top, *wide]

    def decimal(precision, scale):
        top = 10**precision - 1
        wide = some(20, lambda: rng.randint(-top, top) // 10 ** rng.randrange(precision))
        halves = [sign * 5 * 10**power for power in range(0, precision, 2) for sign in (1, -1)]
        texts = [f"{n:0{scale + 2}}" for n in (0, top, -top, *wide, *halves)]
        texts = [f"{text[: len(text) - scale]}.{text[len(text) - scale :]}" for text in texts]
        return typed(f"DECIMAL({precision},{scale})", *texts)

    def day(first=1600, last=2400):
        return f"{rng.randint(first, last)}-{rng.randint(1, 12)}-{rng.randint(1, 28)}"

    def clock():
        return f"{rng.randrange(24)}:{rng.randrange(60)}:{rng.uniform(0, 59):.9f}"

    def span():
        amounts = some(3, lambda: rng.randint(-99, 99))
        return "{} months {} days {} hours ".format(*amounts) + f"{rng.randrange(10**9)} us"

    days = ["1970-01-01", "1969-12-31", "2000-02-29", "1900-02-28", "1900-03-01", "2024-01-31"]
    days += ["2021-01-03", "2020-12-31", "2018-12-31", "2001-01-01", "2000-12-31"]
    far_days = ["0001-01-01", "0001-12-31 (BC)", "0101-03-01 (BC)", "12345-06-07", "1582-10-10"]
    infinities = ["infinity", "-infinity"]
    moments = [*days, "1969-12-31 23:59:59.9995", *some(20, lambda: f"{day(1700, 2200)} {clock()}")]
    floats = ["0", "-0", "1", "-1", "0.5", "-2.5", "2.675", "1e15", "1e16", "1e-4", "1e-5"]
    floats += ["inf", "-inf", "nan", *some(20, lambda: rng.gauss(0, 10 ** rng.randint(-3, 9)))]
    any_singles = some(1500, lambda: rng.gauss(0, 10 ** rng.uniform(-6, 14)))
    halves = some(150, lambda: f"{rng.randint(-9999, 9999)}5e{rng.randint(-5, 2)}")
    spans = ["0", "1 month", "-1 year", "1 us", *some(15, span)]
    any_bits = some(200, lambda: struct.unpack("d", rng.randbytes(8))[0])
    pieces = ["a", "b", "ab", " ", ",", "é", "É", "日", "🙂", "e\u0301", "\u00a0", "ß", "Ⱥ", "Z"]
    atoms = [
        r"a",
        r"b",
        r"é",
        r"É",
        r".",
        r"\d",
        r"\w",
        r"\s",
        r"\S",
        r"\W",
        r"[ab]",
        r"[^a]",
        r"[\s,-]",
        r"[^\Sa]",
        r"\pL",
        r"[[:upper:]]",
        r"\.",
        r"\x61",
        r"\n",
    ]

    def regex(depth=2):
        def item():
            if rng.random() < 0.15:
                return rng.choice(["^", "$", r"\b", "(?m:^)", "(?m:$)", "(?i)"])
            if depth and rng.random() < 0.3:
                group = f"({rng.choice(atoms)}{regex(depth - 1)})"
                return group + rng.choice(["", "", "*", "+", "?", "*?"])
            return rng.choice(atoms) + rng.choice(["", "", "", "*", "+", "?", "+?", "{2}", "{,2}"])

        return "".join(some(rng.randint(1, 3), item))

    marks = [
        *"aeñøǖ한ᾂﬁÅ",
        "\u0301",
        "\u0327",
        "\u1112\u1161",
        "🇫",
        "🇷",
        "👩\u200d💻",
        "👍🏽",
        "\n",
    ]

    def document(depth=3):
        kind = rng.random() if depth else 1
        if kind < 0.35:
            return {key: document(depth - 1) for key in rng.sample(keys, rng.randint(0, 4))}
        if kind < 0.65:
            return some(rng.randint(0, 3), lambda: document(depth - 1))
        strings = ["", "a", "12", 'é"\\/\n\b\x1f🙂', "longer than twelve bytes"]
        return rng.choice([None, True, False, 0, 1, -7, 2**63, -(2**63), 2.5, 1e-3, *strings])

    def damaged():
        text = json.dumps(document(2))
        at = rng.randrange(len(text) + 1)
        patch = rng.choice(["", "", *'[]{}:,"\\ 0.-ex'])
        text = text[:at] + patch + text[at + rng.randrange(2) :]
        return re.sub(r",\s*([\]}])", r"\1", text)  # DuckDB allows a last comma.

    keys = ["a", "b", "c", "0", "a/b", "é.~"]
    documents = some(150, lambda: json.dumps(document(), indent=rng.choice([None, 1])))
    steps = [".a", ".b", ".0", '."é.~"', "[0]", "[1]", "[-1]", "[#-2]", "[#]"]
    pointers = words(["/a", "/b", "/0", "/1", "/01", "/-", "/a~1b", "/é.~0"], 20, 2)
    lines = [*"aabbéÉA1 ,.", "\n", "\v", "🙂"]
    parts = "millennium century decade year quarter month week day hour minute second ms us dow"
    return {
        "tiny": typed("TINYINT", *integers(8)),
        "short": typed("SMALLINT", *integers(16)),
        "int": typed("INTEGER", *integers(32)),
        "big": typed("BIGINT", *integers(64)),
        "huge": typed("HUGEINT", *integers(128)),
        "unsigned": typed("UINTEGER", 0, 15, 2**32 - 1),
        "small": typed("INTEGER", *range(-6, 8), 13, -20, 40),
        "dec4": decimal(4, 1),
        "dec15": decimal(15, 2),
        "dec18": decimal(18, 0),
        "dec38": decimal(38, 10),
        "fraction": decimal(20, 20),
        "float": typed("FLOAT", *floats, "3.4028235e38", "1e-45"),
        "double": typed("DOUBLE", *floats, "1.7976931348623157e308", "5e-324"),
        "bits": typed("DOUBLE", *(x for x in any_bits if not math.isnan(x))),
        "factor": typed("DOUBLE", 0, 1.5, -0.25, 7, 1 / 3, 1e9, 1e-9, "nan", *some(8, rng.random)),
        "bool": typed("BOOLEAN", "true", "false"),
        "date": typed("DATE", *days, *far_days, *infinities, *some(20, day)),
        "fardate": typed("DATE", "5881580-07-10", "5877642-06-25 (BC)", "800000-01-01", *days),
        "time": typed("TIME", "00:00", "24:00", "12:00", "23:59:59.999999", *some(12, clock)),
        "ts": typed("TIMESTAMP", *moments, *far_days, *infinities),
        "ns": typed("TIMESTAMP_NS", *moments, *infinities),
        "tz": typed("TIMESTAMPTZ", *moments, *infinities),
        "span": typed("INTERVAL", *spans, "2147483647 days"),
        "singles": typed("FLOAT", *any_singles),
        "half": typed("DOUBLE", *halves),
        "digits": typed("INTEGER", *range(-3, 5)),
        "addate": typed("DATE", *days, *infinities, *some(20, day)),
        "adts": typed("TIMESTAMP", *moments, *infinities),
        "unit": typed("VARCHAR", *parts.split()),
        "part": typed("VARCHAR", *parts.split(), "isodow", "doy", "isoyear", "yearweek", "epoch"),
        "clockpart": typed("VARCHAR", "hour", "minute", "second", "ms", "us"),
        "text": typed("VARCHAR", "", *words(pieces, 40, 16), *words("abAZz@[`{, ", 25, 40)),
        "piece": typed("VARCHAR", "", *pieces, *words(pieces[:6], 6, 3)),
        "subject": typed("VARCHAR", "", *words("abé%", 40, 5), *words("aab", 15, 150)),
        "pattern": typed("VARCHAR", *words("abé%%_", 80, 5), *words(["a", "%", "ba", "_"], 40, 9)),
        "escaped": typed("VARCHAR", *words(["a", "B", "%", "_", "!%", "!_", "!!", "!a"], 60, 4)),
        "line": typed("VARCHAR", "", *words(lines, 50, 9), *words(lines, 4, 900)),
        "regex": typed("VARCHAR", "", *some(150, regex), *some(30, lambda: f"{regex()}|{regex()}")),
        "noise": typed("VARCHAR", *words([*"ab1.,^$|()[]{}*+?-\\:", "[:", "(?:", "{1,"], 3000, 6)),
        "glob": typed("VARCHAR", *words([*"abé**?[]!-\\", "[a-é]"], 600, 5)),
        "marked": typed("VARCHAR", "", *words(marks, 120, 7)),
        "name": typed("VARCHAR", "", *words("abcd", 40, 8), *words("abé🙂", 20, 6), "ab" * 32),
        "digit": typed("VARCHAR", *words("01", 20, 20), *words("019aFg", 40, 5)),
        "url": typed("VARCHAR", *words([*"a+~/é%4", "%41", "%c3%A9", "%ff"], 100, 5)),
        "path": typed("VARCHAR", *words("aé../\\", 200, 6)),
        "slash": typed("VARCHAR", "system", "both_slash", "forward_slash", "backslash"),
        "bytes": typed("BLOB", *words(["a", "?", "\\xC3\\xA9", "\\xFF", "\\x00"], 60, 5)),
        "finite": typed("DOUBLE", *(x for x in floats if x not in ("inf", "-inf", "nan"))),
        "json": typed("JSON", *documents),
        "damaged": typed("VARCHAR", *some(400, damaged)),
        "route": typed(
            "VARCHAR", *keys, *pointers, *("$" + s for s in words(steps, 30, 2)), "$.", "$[a]"
        ),
        "uuid": typed("UUID", "0" * 32, "f" * 32, *some(5, lambda: rng.randbytes(16).hex())),
        "blob": typed("BLOB", "", *words(["a", "'", '"', "\\x00", "\\xFf", "\\x5C", "~"], 20, 20)),
    }


POOLS = make_pools()
EXACT = "tiny short int big huge dec4 dec15 dec18 dec38 fraction"
NUMBERS = f"{EXACT} unsigned float double"
DATED = "date ts ns tz"
PARTS = """millennium century decade year quarter month week day hour minute second millisecond
    microsecond dayofweek isodow dayofyear isoyear yearweek era epoch"""
SPAN_PARTS = "millennium century decade year quarter month day hour minute second millisecond epoch"
MATHEMATICS = """sqrt cbrt exp ln log log10 log2 sin cos tan cot asin acos atan sinh cosh tanh asinh
    acosh atanh degrees radians isnan isinf isfinite gamma lgamma even signbit"""
SIMILARITIES = """levenshtein damerau_levenshtein hamming jaccard jaro_similarity
    jaro_winkler_similarity"""
SPECIFIERS = """%a %A %b %B %c %d %-d %f %g %G %H %-H %I %-I %j %-j %m %-m %M %-M %n %p %S %-S %u %U
    %V %w %W %x %X %y %-y %Y %z %Z %% %T %h"""


def expand(template, *choices):
    """The template with each combination of the words in `choices` for its {} places."""
    return [template.format(*words) for words in itertools.product(*map(str.split, choices))]


# $name stands for a column of values from that pool.
EXPRESSIONS = [
    *expand("${}", f"{NUMBERS} bits singles bool {DATED} fardate time span uuid blob"),
    *expand("{}(${})", "abs sign round trunc", NUMBERS),
    *expand("{}(${})", "floor ceil", "int dec4 dec15 dec18 dec38 fraction float double"),
    *expand("{}($half, $digits)", "round trunc"),
    *expand("{}(${}, {})", "round trunc", "dec4 dec15 dec18 dec38 fraction", "1 -1 30 -17"),
    *expand("{}(${}, $small)", "round trunc", "tiny int big huge float double"),
    *expand("{}($double)", MATHEMATICS),
    *expand("{}($double, $double)", "pow atan2 log"),
    *expand("{0}(${1}, ${1}, ${1})", "greatest least", "int huge double text date bool"),
    *expand("{0}(${1}, ${2})", "greatest nullif ifnull", "small", "small dec4 double"),
    "nullif($piece, $piece)",
    "if($bool, $small, $dec4)",
    "mod($small, $small)",
    *expand("{0}(${1}, ${1})", "nextafter fmod", "float double"),
    *expand("fdiv(${0}, ${0})", "small double"),
    *expand("round_even(${}, {})", "dec4 dec15 dec18 dec38 fraction", "1 -1 -17"),
    *expand("round_even(${}, $digits)", "tiny int big huge float double half"),
    *expand("{0}(${1}, ${1})", "gcd lcm", "small big huge"),
    *expand("bit_count(${})", "tiny short int big huge unsigned"),
    "$small!",
    "binom($small * 10, $small * 5)",
    *expand("{}(${})", "md5 sha1 sha256 md5_number_lower md5_number_upper hex", "line blob"),
    *expand("{}(${})", "hex bin", "tiny big huge unsigned text"),
    *expand("{}($digit)", "unhex unbin"),
    "to_base($big, $small + 29)",
    "to_base($int, $small, $small * 9)",
    "base64($blob) || from_base64(base64($blob))",
    "encode($text)",
    *expand("decode($bytes{})", ",'strict' ,'replace' ,'ignore'"),
    *expand("{}($url)", "url_encode url_decode"),
    *expand("{}($path, $slash)", "parse_filename parse_dirname parse_dirpath parse_path"),
    "parse_filename($path, $bool, $slash)",
    *expand("{}($marked)", "length_grapheme reverse strip_accents nfc_normalize bit_length"),
    *expand("{}_grapheme($marked, $small)", "substring left right"),
    "substring_grapheme($marked, $small, $small)",
    "translate($text, $text, $piece)",
    "translate($text, 'aé日a', '🙂e')",
    "overlay($text PLACING $piece FROM $small)",
    "overlay($text PLACING $piece FROM $small FOR $small)",
    "string_split($text, $piece)",
    *expand("{0}(${1}, ${1})", SIMILARITIES, "name subject"),
    *expand("{}($name, $name, $factor)", "jaro_similarity jaro_winkler_similarity"),
    *expand("{}($big)", "format_bytes formatReadableDecimalSize"),
    "bar($double, $small, $small, $factor * 9)",
    *expand("printf('<%{}>', ${})", "d +7i -7d 07d .4d ,d .d #x X #o b u", "int huge"),
    *expand("printf('<%{}>', $finite)", "f .0f +012.3f -12.1e ,.2f g .3G #.3g .30f"),
    *expand("printf('%2${} %1$s %%', $bool, $text)", "s 9s -9.3s"),
    "printf('%*.*f %s', abs($small), abs($small), $dec15, $date)",
    *expand("format('<{{:{}}}>', ${})", "d <7 *^8 07d , t. #x #o", "int huge"),
    *expand("format('<{{:{}}}>', $int)", "+7 =+9b"),
    *expand("format('<{{:{}}}>', $finite)", "f +012.3f <12.1e ,.2f , t. g 25 .3"),
    *expand("format('{{1:{}}} {{0}} {{{{}}}}', $bool, $text)", "s 9 >9.3 -^9"),
    "format('{} {:{}} {}', $double, $dec4, abs($small) + 9, $ts)",
    *expand("{}($text)", "length strlen ascii unicode upper lower reverse trim ltrim rtrim"),
    *expand("{}($text, $piece)", "strpos contains starts_with ends_with trim ltrim rtrim concat"),
    *expand("{}($text, '{}')", "contains prefix suffix strpos", "a é ab"),
    *expand("{}($text, $small)", "substring left right repeat"),
    *expand("{}($text, $small, $piece)", "lpad rpad"),
    *expand("${} || ${}", "text blob", "piece int blob"),
    "substring($text, $small, $small)",
    "replace($text, $piece, $piece)",
    "split_part($text, $piece, $small)",
    "concat_ws($piece, $text, $int, $date)",
    "chr(abs($short::INTEGER) * 40 + 1)",
    "$subject LIKE $pattern",
    "upper($subject) ILIKE $pattern",
    *expand("$subject {} $escaped ESCAPE '!'", "LIKE ILIKE"),
    *expand("$subject LIKE '{}'", "% a% %a %ab% %a%b% _%é% a_%b %aab%aab%aab%baa% %b_b%a ab"),
    *expand("$text ILIKE '{}'", "%É% a% %ⱥ_%"),
    *expand("$line {} $regex", "~ ~* !~ !~*"),
    "$line SIMILAR TO '.*' || $regex || '.*'",
    "regexp_extract('ab1,[a]-{1,}:b', $noise)",
    *expand("regexp_matches($line, $regex, '{}')", "s l ic"),
    *expand("regexp_extract($line, $regex, {})", "0 1 2,'ik'"),
    *expand("regexp_replace($line, $regex, '{}', '{}')", r"<\0\\> \1", "c gs"),
    *expand("regexp_extract($line, '{}', 1)", r"(\w+)$ ^(.*?)\s (?P<n>[^a]\Q.\E?) (\141|\v)"),
    *expand("{}($line, $regex)", "regexp_extract_all regexp_split_to_array"),
    "regexp_extract_all($line, $regex, $digits, 'i')",
    "repeat('z', 30) || $line ~ '^(z+)+0|' || $regex",  # Too much backtracking leads to the DFA.
    "regexp_escape($line || $noise)",
    *expand("$json {} ${}", "-> ->>", "route small"),
    *expand("json_{}($json, $route)", "value exists type keys array_length"),
    *expand("{}($json)", "json json_type json_keys json_array_length json_pretty to_json"),
    *expand("json_extract{}($json, '$.{}')", "_string _path", "* *[*] .a .* **[0] .[1] a.**"),
    *expand("json_{}($json, '$[*]')", "value exists type keys array_length"),
    "json_valid($damaged)",
    "$damaged::JSON",
    "json_contains($json, $json)",
    *expand("{}($json AS {})", "CAST TRY_CAST", "VARCHAR BIGINT DOUBLE DECIMAL(9,2) BOOLEAN"),
    *expand("to_json(${})", "bool huge line date ts span uuid blob"),
    *expand("${}::JSON", "bool big date"),
    "json_object($piece, $json, 'b', json_array($int, $text))",
    "coalesce($json, '1') = $json",
    "$subject GLOB $glob",
    "$glob NOT GLOB $glob",
    *expand("{}(${})", PARTS, "date ts"),
    *expand("{}(${})", "year week second microsecond", "fardate ns tz"),
    *expand("nanosecond(${})", "date ts ns tz time span"),
    *expand("julian(${})", "date fardate"),
    *expand("epoch(${})", "fardate ns"),
    *expand("{}($span)", SPAN_PARTS),
    *expand("{}($time)", "hour minute second millisecond epoch"),
    *expand("{}(${})", "epoch_ms epoch_us epoch_ns", "date ts tz time span"),
    *expand("{}($ns)", "epoch_us epoch_ns"),
    *expand("{}(${})", "last_day dayname monthname isinf isfinite", "date fardate ts tz"),
    *expand("{}($part, ${})", "date_part date_trunc", "date ts ns"),
    *expand("{}($unit, $tz)", "date_part date_trunc"),
    *expand("date_trunc('{}', $ts)", "week month"),
    "date_trunc($part, $span)",
    *expand("date_diff($part, ${0}, ${0})", "addate adts"),
    "date_diff($unit, $tz, $tz)",
    "date_diff($clockpart, $time, $time)",
    *expand(f"strftime(${{}}, '{' '.join(SPECIFIERS.split())}')", DATED),
    *expand("${} {} $span", f"{DATED} fardate time span", "+ -"),
    *expand("$span + ${}", f"{DATED} time"),
    *expand("${} {} $int", "date fardate", "+ -"),
    *expand("${0} - ${0}", "date ts ns fardate"),
    "epoch_us($tz - $tz)",
    *expand("$span {} ${}", "* /", "small big factor dec4"),
    *expand("to_{}(${})", "years quarters months weeks days hours minutes microseconds", "int big"),
    *expand("to_{}($double)", "seconds milliseconds timestamp"),
    "epoch_ms($big)",
    "make_timestamp($big // 2)",
    "-$span",
    "$factor * $span",
    "$date + $time",
    "make_date($int // 2)",
    "make_date($short, $small + 5, $small + 25)",
    "make_time($small + 17, $small * 9, $factor * 8)",
    "make_timestamp($short, 2, $small + 22, $small, 59, $factor)",
]


# DuckDB rounds the nanoseconds before it truncates, unless they are dropped by way of text.
ORACLE_FORMS = {"date_trunc($part, $ns)": "date_trunc(c0, c1::VARCHAR::TIMESTAMP)"}


def select_over(selection, rows):
    columns = "".join(f", c{i}" for i in range(len(rows[0][1])))
    values = ", ".join(f"({number}, {', '.join(row)})" for number, row in rows)
    return f"SELECT {selection} FROM (VALUES {values}) t(n{columns})"


def sample_rows(template, pools):
    """For some combinations of values, the place of each value in its pool."""
    sizes = [len(pool) for pool in pools]
    total = math.prod(sizes)
    return [
        [number // math.prod(sizes[:i]) % size for i, size in enumerate(sizes)]
        for number in random.Random(template).sample(range(total), min(total, ROWS_MAX))
    ]


def oracle_answers(oracle, selection, names, rows):
    """DuckDB binds a long VALUES list slowly, so it picks the values from lists that it has."""
    columns = ", ".join(
        f"getvariable('{name}')[places[{i + 1}] + 1] AS c{i}" for i, name in enumerate(names)
    )
    table = f"(SELECT {columns} FROM (SELECT unnest(?::INTEGER[][]) AS places))"
    return oracle.execute(f"SELECT {selection} FROM {table}", [str(rows)]).fetchall()


@pytest.mark.parametrize("template", EXPRESSIONS)
def test_expression(oracle, template):
    names = re.findall(POOL_NAME, template)
    pools = [POOLS[name] for name in names]
    numbers = itertools.count()
    expression = re.sub(POOL_NAME, lambda _: f"c{next(numbers)}", template)
    # The sign of a NaN is the processor's choice.
    text = f"replace(coalesce(({expression})::VARCHAR, 'NULL'), '-nan', 'nan')"
    places = sample_rows(template, pools)
    theirs = text.replace(expression, ORACLE_FORMS.get(template, expression))
    answers = oracle_answers(oracle, f"try({theirs}), typeof({expression})", names, places)
    rows = [(n, list(map(operator.getitem, pools, row))) for n, row in enumerate(places)]
    passing = [row for row in rows if answers[row[0]][0] is not None]
    failing = [row for row in rows if answers[row[0]][0] is None][:FAILING_ROWS_MAX]

    results, *refusals = run_volley(
        [select_over(f"{text}, typeof({expression})", passing) + " ORDER BY n"]
        + [select_over(text, [row]) for row in failing]
    )
    assert results.error is None
    assert [
        (arguments, got, answers[n])
        for (n, arguments), got in zip(passing, results.rows, strict=True)
        if tuple(got) != answers[n]
    ] == []
    assert [(row, got) for row, got in zip(failing, refusals, strict=True) if not got.error] == []


ORDERED = f"{NUMBERS} bool {DATED} time span text uuid blob"
AGGREGATES = [
    *expand("{}:{}", "sum avg", "tiny short int big unsigned dec4 dec15 dec18 fraction float"),
    *expand("avg:{}", "time ts ns tz"),
    *expand("{}:bool", "sum count_if bool_and bool_or"),
    *expand("{}:{}", "var_samp var_pop stddev_samp stddev_pop", "short dec15"),
    *expand("min,max,count,first,last,any_value:{}", ORDERED),
]


@pytest.mark.parametrize("case", AGGREGATES)
def test_aggregate(volley, oracle, case):
    names, pool = case.split(":")
    rng = random.Random(case)
    values = [value for value in POOLS[pool] if not value.startswith("'-0'")]  # It ties with 0.
    rows = [(rng.randrange(60), [rng.choice(values)]) for _ in range(300)]
    calls = ", ".join(
        f"replace({name}(c0)::VARCHAR, '-nan', 'nan') AS c{i}, typeof({name}(c0)) AS t{i}"
        for i, name in enumerate(names.split(","))
    )
    for sql in (select_over(calls, rows), select_over(calls, rows) + " GROUP BY n ORDER BY n"):
        results = volley.query(sql, "--threads", "1").to_pylist()
        assert [tuple(row.values()) for row in results] == oracle.execute(sql).fetchall()


def test_setseed_repeats_random_numbers():
    draw = "SELECT random() FROM range(3)"
    seeds = ["SELECT setseed(0.5)", "SELECT 1", "SELECT setseed(0.25)", "SELECT setseed(0.5)"]
    outcomes = run_volley([sql for seed in seeds for sql in (seed, draw)])
    first, following, other, again = (outcome.rows for outcome in outcomes[1::2])
    assert first == again
    assert len({row[0] for row in (*first, *following, *other)}) == 9
    assert run_volley([draw])[0].rows != run_volley([draw])[0].rows


def test_backtracking_ends_in_an_error(volley):
    message = volley.error("SELECT regexp_extract(repeat('a', 60) || 'b', '(a+)+c|b')")
    assert "'(a+)+c|b' backtracks too much" in message


def test_any_format_gives_text_or_an_error():
    rng = random.Random(2)
    pieces = [*"%%%{{}}:.*$,#+-0<^=12dsfxgct é", "999999"]
    formats = ["".join(rng.choices(pieces, k=rng.randint(1, 7))) for _ in range(300)]
    outcomes = run_volley(
        [
            f"SELECT decode(encode({name}('{text}', {arguments}))) IS NULL"
            for text in formats
            for name, arguments in (("printf", "3, -1e300, 'é'"), ("format", "'é', 3, 0.5"))
        ]
    )
    errors = [outcome.error for outcome in outcomes if outcome.error]
    assert 0 < len(errors) < len(outcomes)
    assert [error for error in errors if not re.search(r" in (printf|format)\(", error)] == []
