import pytest

from pass_text import assert_rewrites
from tostatic.transpiler.passes.store_forwarding import forward_stores

RECURRENCE = """
    program f(%x: f64[%n])
      loop %n - 2
        with %i: i64
        %0: f64 = get_value %x[%i]
        %half: f64 = multiply %0, 0.5
        set_value %x[%i + 1], %half
        yield True
      return None
"""


def test_only_the_first_iteration_loads_what_the_others_store():
    after = """
        program f(%x: f64[%n])
          %0: bool, %1: f64 = loop %n - 2, undefined, undefined
            with %i: i64, %2: bool, %3: f64
            %4: f64 = if %2
              yield %3
            else
              %5: f64 = get_value %x[%i]
              yield %5
            %half: f64 = multiply %4, 0.5
            set_value %x[%i + 1], %half
            yield True, True, %half
          return None
    """
    assert_rewrites(forward_stores, RECURRENCE, after)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("%i + 1", "%i + 2", id="distance of two"),
        pytest.param("yield", "set_value %x[1], 0.0\n        yield", id="second store"),
        pytest.param("yield", "python_call print()\n        yield", id="Python runs"),
    ],
)
def test_other_loads_stay(old, new):
    assert_rewrites(forward_stores, RECURRENCE.replace(old, new))
