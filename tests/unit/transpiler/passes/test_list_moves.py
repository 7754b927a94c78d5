import pytest

from tostatic.program.ops import ListCopy, ListMove
from tostatic.program.parser import parse
from tostatic.transpiler.passes.list_moves import recognise_list_moves

COPY = """
program f(%items: list[f64], %n: i64)
  loop %n
    with %k: i64
    %item: f64 = list_get %items, {read}
    list_set %items, {written}, %item
    yield True
  return None
"""


@pytest.mark.parametrize(
    ("read", "written", "is_move"),
    [
        ("%k + 1", "%k", True),
        ("%n - %k", "%n - %k + 2", True),
        ("%k", "%k + 1", False),  # It spreads the first item over all.
        ("%n - %k + 1", "%n - %k", False),
        ("2*%k + 1", "2*%k", False),
        ("%k + 1", "0", False),
    ],
)
def test_a_loop_is_a_move_if_it_reads_each_item_before_it_overwrites_it(read, written, is_move):
    program = parse(COPY.format(read=read, written=written))
    recognise_list_moves(program)
    assert isinstance(program.body.nodes[0].op, ListMove) == is_move


APPEND = """
program f(%items: list[f64], %n: i64)
  %other: list[f64] = new_list
  loop %n
    with %k: i64
    %item: f64 = list_get %items, %n - %k
    list_append {target}, %item
    yield True
  return None
"""


@pytest.mark.parametrize("target", ["%other", "%items"])
def test_a_loop_is_a_copy_only_between_two_lists(target):
    program = parse(APPEND.format(target=target))
    recognise_list_moves(program)
    assert (program.body.nodes[-1].op == ListCopy(-1)) == (target == "%other")
