"""The IR editing kit, on parsed programs."""

from tostatic.program.builder import Builder
from tostatic.program.editing import Cloner, captures, keep_phis
from tostatic.program.ir import with_binds
from tostatic.program.ops import phis
from tostatic.program.parser import parse
from tostatic.program.program import Program
from tostatic.program.verify import verify

COUNTING = """
    program f(%mask: bool[%9], %step: f64)
      %0: i64[%1] = nonzero %mask
      %2: f64, %3: i64 = loop %1, 0.0, 0
        with %4: i64, %5: f64, %6: i64
        %7: f64 = add %5, %step
        yield True, %7, %4 + %6
      return $0 of %2
"""


def test_a_region_is_inlined_with_its_loops_and_the_lengths_that_it_binds():
    source, builder = parse(COUNTING), Builder()
    inputs = [builder.add_input(v.type, len(v.shape), v.name) for v in source.inputs]
    mapped = dict(zip(with_binds(source.inputs), with_binds(inputs)))
    builder.body.results = Cloner(builder, mapped).inline(source.body)
    copy = Program("f", builder.entry, builder.body, source.result)
    verify(copy)
    assert str(copy) == str(source)
    assert [node.at for node in copy.walk()] == [node.at for node in source.walk()]


def test_a_region_captures_only_outer_values():
    program = parse(COUNTING)
    assert captures(program.body.nodes[1].body) == [program.inputs[1]]


def test_a_phi_is_removed_from_all_four_lists_of_its_loop():
    program = parse(COUNTING)
    loop = program.body.nodes[1]
    first, _ = phis(loop)
    keep_phis(loop, [True, False])
    verify(program)
    assert phis(loop) == [first]
