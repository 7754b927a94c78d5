"""The text form reads back as the program that it was printed from."""

import os
import textwrap
import warnings
from dataclasses import fields

import pytest

import replay
from tostatic.program.editing import regions_in
from tostatic.program.ops import View
from tostatic.program.parser import ParseError, parse
from tostatic.program.recipes import ObjectRecipe
from tostatic.program.values import is_undefined
from tostatic.program.verify import verify
from tostatic.transpiler.passes import optimize
from tostatic.transpiler.record import record

GROUPS, EVERY = 8, 7


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    replay.collect(tmp_path_factory.mktemp("library"))
    return [replay.PROGRAMS[name] for name in sorted(replay.PROGRAMS)]


def structure(program):
    """What could be lost alike by the printer and by the parser, and so not show in the text."""
    yield program.overlapping, program.watch, len(program.entry.nodes)
    for region in regions_in(program.entry, program.body):
        yield [(value.type, len(value.binds)) for value in region.params]
        for node in region.nodes:
            given = {field.name: getattr(node.op, field.name) for field in fields(node.op)}
            if isinstance(node.op, View):
                given["links"] = sorted(node.op.links)
            yield type(node.op), {k: v for k, v in given.items() if not isinstance(v, ObjectRecipe)}
            yield [(value.type, len(value.binds)) for value in node.results]
            used = [each for each in node.operands if not is_undefined(each)]
            yield [(each.type, [n.known for n in each.shape]) for each in used]


def read_back(program):
    parsed = parse(str(program))
    verify(parsed)
    assert str(parsed) == str(program)
    assert list(structure(parsed)) == list(structure(program))
    return parsed


@pytest.mark.parametrize("group", range(GROUPS))
def test_a_parsed_program_is_the_same_and_is_optimised_alike(corpus, group):
    for function, make in corpus[::EVERY][group::GROUPS]:
        with warnings.catch_warnings(action="ignore"):
            recording = record(function, make(), {})
        if not recording.failure:
            parsed = read_back(recording.program)
            assert str(optimize(parsed)) == str(read_back(optimize(recording.program)))


RARE = """
    program rare(%a: c64[%0, %0] order[1, 0] unit_stride read_only, %f: object, %on: bool, %n: i64)
      known %n == 2*%0 - 1
      overlapping %a, %f
      watch %f, %on
    body
      %1: bool = latest of input 2
      %2: c64[%0] strided read_only uncertain = view %a[%0 - 1 + (-1)*i0, i0] {read_only=true}
      %3: c64 = get_value volatile %2[0]
      %4: c64 = add %3, c64(-0-1e+20j)
      %5: list[f16[?, ?] strided] = new_list
      store_external setattr(it, 'x of %a {b=1}', $0) of %4 {slot=3}
      python_call print('one of 2') {quiet=true}
      %6: f64 = if %1
        yield undefined
      else
        yield -inf
      return [$0 for each of $1] of %6, %5
"""


def test_the_rarer_forms_read_back():
    assert str(read_back(parse(RARE))) == textwrap.dedent(RARE).strip()


def test_a_recipe_is_quoted_and_never_evaluated(tmp_path):
    program = parse(f"program f()\n  return __import__('os').mkdir({str(tmp_path / 'made')!r})")
    with pytest.raises(NotImplementedError):
        program.result.fill([], {})
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("%y: f64 = negative %z", "line 2: %z is not defined"),
        ("%x: f64 = negative %x", "line 2: %x is defined twice"),
        ("%y: f64 = frobnicate %x", "line 2: no op has this syntax"),
        ("%y: f65 = negative %x", "line 2: it is malformed"),
        ("%y: f64 = negative %x {colour=1}", "line 2: it is malformed"),
        ("%y = negative %x", "line 2: a list of `%name: type` is expected"),
        ("loop 3", "line 3: `with` is expected"),
        ("  guard True", "line 2: `return` is expected"),
        ("return None", "line 3: the end is expected"),
    ],
)
def test_an_error_names_its_line(line, problem):
    with pytest.raises(ParseError, match=problem):
        parse(f"program f(%x: f64)\n  {line}\n  return None")
