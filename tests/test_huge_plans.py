"""Each shape of the benchmark of huge plans gets its answer, at a moderate size."""

import pytest

from bench.plan_shapes import SHAPES, write_table
from bench.plans import check_answer

SIZE_MAX = 5_000


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("plans"))


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.title)
def test_shape(volley, table, shape):
    case = shape.make(min(shape.size // 10, SIZE_MAX))
    process = volley.run("sql", "--format", shape.output_format, input=table + case.sql, text=False)
    assert process.returncode == 0, process.stderr
    check_answer(case, process.stdout, shape.output_format)


def test_the_memory_of_a_run_does_not_grow_with_the_expression(volley):
    """Keeping the result of each term would take 300 MB."""
    terms = " + ".join(f"range * {i}" for i in range(10_000))
    result = volley.query(f"SELECT max({terms}) FROM range(2048)", "--memory", "100MB")
    assert result.column(0).to_pylist() == [2047 * sum(range(10_000))]
