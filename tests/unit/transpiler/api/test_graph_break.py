"""A function that falls back has its loops and callees compiled, and leaves no trace."""

import builtins

import numpy as np
import pytest

from tostatic import FallbackWarning, to_static
from tostatic.tools.convert import convert_source

SOURCE = """
import json

CALLS = 0


def scale(x):
    x *= 2


def for_loop(x):
    json.dumps(0)
    for k in range(len(x)):
        x[k] += k


def while_loop(x):
    json.dumps(0)
    while x[0] < 9 and x[1] > 0:
        x[0] += 1


def callee(x):
    json.dumps(0)
    return len(x) > 1 and scale(x)


def loop_in_a_loop_that_stays_python(x):
    for n in range(3):
        json.dumps(n)
        for k in range(len(x)):
            x[k] += n


def nested_function(x):
    global CALLS

    def shift(y):
        json.dumps(0)
        for k in range(len(y)):
            y[k] += CALLS

    CALLS = 2
    shift(x)
    return shift.__qualname__, (lambda: x[0]).__qualname__, shift.__globals__ is globals()


def local_names(x):
    return sorted(locals())


def order_of_a_set(x):
    json.dumps(0)
    return [word for word in {"a", "b", "c", "d", "e", "f", "g", "h"}]
"""
COMPILED_PARTS = {
    "for_loop": 1,
    "while_loop": 1,
    "callee": 1,
    "loop_in_a_loop_that_stays_python": 1,
    "nested_function": 1,
    "local_names": 0,
    "order_of_a_set": 0,
}


@pytest.fixture(params=[str, convert_source], ids=["original", "converted"])
def module(request, tmp_path):
    path = tmp_path / "user.py"
    path.write_text(request.param(SOURCE))
    names = {}
    exec(compile(path.read_text(), str(path), "exec"), names)
    return names


@pytest.mark.parametrize("name", COMPILED_PARTS)
def test_parts_are_compiled_and_no_namespace_gains_a_name(module, name):
    names = set(vars(builtins)), set(module)
    compiled, x, wanted = to_static(module[name], backend="reference"), np.ones(9), np.ones(9)
    with pytest.warns(FallbackWarning, match="compiled where they can be"):
        assert compiled(x) == module[name](wanted)
    np.testing.assert_array_equal(x, wanted)
    assert compiled.stats.recordings == COMPILED_PARTS[name]
    assert (set(vars(builtins)), set(module)) == names
    assert not [name for name in vars(builtins) if name.startswith("__ts")]


def test_a_converted_function_whose_source_is_gone_falls_back_as_a_whole():
    module = {}
    exec(convert_source(SOURCE), module)
    x = np.zeros(3)
    with pytest.warns(FallbackWarning):
        to_static(module["for_loop"], backend="reference")(x)
    assert x.tolist() == [0, 1, 2]
