import pytest

from pass_text import assert_rewrites
from tostatic.program.ops import IndexPut
from tostatic.program.parser import parse
from tostatic.transpiler.passes.predication import predicate_masks

UPDATE = """
    program f(%x: f64[%n], %mask: bool[%n])
      %at: i64[%k] = nonzero %mask
      %picked: f64[%k] = gather %x[%at]
      %new: f64[%k] = power %picked, 3.0
      index_put %x[%at], %new
      return None
"""


def test_a_scatter_under_a_mask_becomes_a_masked_write():
    after = """
        program f(%x: f64[%n], %mask: bool[%n])
          %0: bool[%n] = cast %mask
          %at: i64[%k] = nonzero %mask
          %1: f64[%n] = where %0, %x, 1.0
          %picked: f64[%k] = gather %x[%at]
          %2: f64[%n] = power %1, 3.0
          %new: f64[%k] = power %picked, 3.0
          set_value %x, %2 where %0
          return None
    """
    assert_rewrites(predicate_masks, UPDATE, after)


@pytest.mark.parametrize(("function", "padding"), [("add", 0), ("multiply", 1), ("maximum", 7)])
def test_a_reduction_is_padded_with_what_changes_nothing(function, padding):
    before = f"""
        program f(%x: i32[%n], %mask: bool[%n])
          %at: i64[%k] = nonzero %mask
          %picked: i32[%k] = gather %x[%at]
          %total: i32 = reduce {function} %picked over [0] from i32(7)
          return $0 of %total
    """
    after = f"""
        program f(%x: i32[%n], %mask: bool[%n])
          %0: bool[%n] = cast %mask
          %at: i64[%k] = nonzero %mask
          %1: i32[%n] = cast %x
          %picked: i32[%k] = gather %x[%at]
          %2: i32[%n] = where %0, %1, i32({padding})
          %total: i32 = reduce {function} %2 over [0] from i32(7)
          return $0 of %total
    """
    assert_rewrites(predicate_masks, before, after)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("power", "remainder", id="costly and not vectorised"),
        pytest.param("%new\n", '%new {combine="add"}\n', id="accumulates"),
        pytest.param("index_put", "set_value %at[0], 0\n      index_put", id="positions change"),
        pytest.param("index_put", "set_value %new[0], 0.0\n      index_put", id="values change"),
    ],
)
def test_other_scatters_stay(old, new):
    program = parse(UPDATE.replace(old, new))
    predicate_masks(program)
    assert isinstance(program.body.nodes[-1].op, IndexPut)


def test_costly_work_that_is_summed_and_then_used_again_stays_on_the_selection():
    program = parse("""
        program f(%x: f64[%n], %mask: bool[%n])
          %at: i64[%k] = nonzero %mask
          %picked: f64[%k] = gather %x[%at]
          %weights: f64[%k] = exp %picked
          %total: f64 = reduce add %weights over [0] from 0.0
          %shares: f64[%k] = divide %weights, %total
          index_put %x[%at], %shares
          return None
    """)
    predicate_masks(program)
    assert isinstance(program.body.nodes[-1].op, IndexPut)
