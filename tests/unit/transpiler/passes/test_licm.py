import pytest

from pass_text import assert_rewrites
from tostatic.transpiler.passes.licm import hoist_invariants

SCALING = """
    program f(%x: f64[%n], %y: f64[%n])
      loop %n
        with %i: i64
        %0: f64[%n] = divide 1.0, %y
        %sum: f64[%n] = add %x, %0
        set_value %x, %sum
        yield True
      return None
"""


def test_invariant_work_runs_when_first_reached_and_is_then_carried():
    after = """
        program f(%x: f64[%n], %y: f64[%n])
          %0: bool, %1: f64[%n] = loop %n, undefined, undefined
            with %i: i64, %2: bool, %3: f64[%n]
            %4: f64[%n] = if %2
              yield %3
            else
              %5: f64[%n] = divide 1.0, %y
              yield %5
            %sum: f64[%n] = add %x, %4
            set_value %x, %sum
            yield True, True, %4
          return None
    """
    assert_rewrites(hoist_invariants, SCALING, after)


def test_work_in_one_arm_is_carried_through_the_other():
    before = """
        program f(%x: f64[%n], %y: f64[%n], %on: bool)
          loop %n
            with %i: i64
            if %on
              %0: f64[%n] = exp %y
              set_value %x, %0
            yield True
          return None
    """
    after = """
        program f(%x: f64[%n], %y: f64[%n], %on: bool)
          %0: bool, %1: f64[%n] = loop %n, undefined, undefined
            with %i: i64, %2: bool, %3: f64[%n]
            %4: bool, %5: f64[%n] = if %on
              %6: f64[%n] = if %2
                yield %3
              else
                %7: f64[%n] = exp %y
                yield %7
              set_value %x, %6
              yield True, %6
            else
              yield %2, %3
            yield True, %4, %5
          return None
    """
    assert_rewrites(hoist_invariants, before, after)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("divide", "add", id="cheap"),
        pytest.param("set_value %x", "set_value %y", id="source is written"),
        pytest.param("set_value %x", "set_value %0", id="result is written"),
        pytest.param("  loop", "  overlapping %x, %y\n    body\n      loop", id="inputs overlap"),
        pytest.param("yield", "python_call print()\n        yield", id="Python runs"),
    ],
)
def test_other_work_stays(old, new):
    assert_rewrites(hoist_invariants, SCALING.replace(old, new))


def test_hoisted_work_has_its_own_copy_of_a_cheap_operand():
    before = """
        program f(%x: f64[%n], %y: f64[%n])
          loop %n
            with %i: i64
            %0: f64[%n] = negative %y
            %1: f64[%n] = add %x, %0
            %2: f64[%n] = exp %0
            %3: f64[%n] = add %1, %2
            set_value %x, %3
            yield True
          return None
    """
    after = """
        program f(%x: f64[%n], %y: f64[%n])
          %0: bool, %1: f64[%n] = loop %n, undefined, undefined
            with %i: i64, %2: bool, %3: f64[%n]
            %4: f64[%n] = negative %y
            %5: f64[%n] = add %x, %4
            %6: f64[%n] = if %2
              yield %3
            else
              %7: f64[%n] = negative %y
              %8: f64[%n] = exp %7
              yield %8
            %9: f64[%n] = add %5, %6
            set_value %x, %9
            yield True, True, %6
          return None
    """
    assert_rewrites(hoist_invariants, before, after)
