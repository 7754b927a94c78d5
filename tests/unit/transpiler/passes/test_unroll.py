import pytest

from pass_text import assert_rewrites
from tostatic.transpiler.passes.unroll import unroll_column_loops

COLUMNS = """
    program f(%x: f64[%n, %m])
      loop 2
        with %i: i64
        %0: f64[%n] strided = view %x[i0, %i]
        set_value %0, 0.0
        yield True
      return None
"""


def test_a_short_loop_over_columns_is_unrolled():
    after = """
        program f(%x: f64[%n, %m])
          %0: f64[%n] strided = view %x[i0, 0]
          set_value %0, 0.0
          %1: f64[%n] strided = view %x[i0, 1]
          set_value %1, 0.0
          return None
    """
    assert_rewrites(unroll_column_loops, COLUMNS, after)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("loop 2", "loop 10", id="long"),
        pytest.param("loop 2", "loop %m", id="run-time count"),
        pytest.param("%m])", "%m] order[1, 0])", id="columns are contiguous"),
        pytest.param("f64[%n] strided", "f64[%i] strided", id="shape varies"),
    ],
)
def test_other_loops_stay(old, new):
    assert_rewrites(unroll_column_loops, COLUMNS.replace(old, new))
