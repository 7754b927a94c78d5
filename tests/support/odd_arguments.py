"""Vary one argument of an ordinary call into NumPy: its type, its size, its range or its flags."""

import ast
import contextlib
import functools
import inspect
from collections.abc import Hashable

import numpy as np

from numpy_calls import DTYPES, arguments, as_functions, single_calls
from one_call import Call
from tostatic.transpiler.registry import MEANINGS, Role

INTEGERS = [0, 1, -1, 3, -7, 300, 2**63, 2**70, True, np.uint8(2), np.int8(-1), np.uint64(1)]
FLOATS = [0.0, 1.5, 2.0, -0.5, np.nan, np.inf, np.float32(2.5), np.float64(1), 1j]
NUMBERS = [*INTEGERS, *FLOATS, None, np.True_, np.array(1), np.array([1]), [1], (0, 1), ()]
OPTIONS = {
    "axis": [0, -1, 4, None, (), (0,), (1, 0), [0], True],
    "dtype": [bool, np.int8, np.uint64, np.float32, complex],
    "order": ["F", "A", "K", "c", "f", None, "?"],
    "where": [False, np.array([True]), [1]],
    "initial": [None, 2, 2.5, np.nan],
}
"""Values for parameters that a call leaves out. Those that are not named here get `DEFAULTS`."""
DEFAULTS = [None, 0, 1, -1, 1.5]


def ordinary_calls(rows, folder):
    """A `Call` for each expression of the rows that is one."""
    nodes = [ast.parse(text, mode="eval").body for text in single_calls(rows)]
    texts = [_parts(node) for node in nodes if isinstance(node, ast.Call)]
    functions = as_functions(texts, folder)
    calls = []
    for text in texts:
        with contextlib.suppress(AttributeError):  # The installed NumPy lacks the function.
            calls.append(Call(*functions[text](*arguments(text, "float64"))))
    return calls


def _parts(node):
    named = ast.Dict([ast.Constant(k.arg) for k in node.keywords], [k.value for k in node.keywords])
    return ast.unparse(ast.Tuple([node.func, ast.Tuple(node.args), named]))


def varied_calls(call):
    """Every call that differs from `call` in one argument, or has one more."""
    varied = functools.partial(Call, call.function)
    for position, value in enumerate(call.args):
        for other in variants(value):
            is_owner = position == 0 and isinstance(call.function, str)
            is_endless = call.name == "diff" and type(other) is int and other >= 2**63
            if not is_endless and (not is_owner or isinstance(other, np.ndarray | np.generic)):
                yield varied(_with_item(call.args, position, other), call.kwargs)
    for name, value in call.kwargs.items():
        for other in OPTIONS.get(name) or variants(value):
            yield varied(call.args, call.kwargs | {name: other})
    for name in _left_out(call):
        for other in OPTIONS.get(name, DEFAULTS):
            yield varied(call.args, call.kwargs | {name: other})


def _left_out(call):
    is_method = isinstance(call.function, str)
    target = getattr(type(call.args[0]), call.function) if is_method else call.function
    if not isinstance(target, Hashable) or target not in MEANINGS[Role.DECOMPOSITION]:
        return []
    parameters = list(inspect.signature(MEANINGS[Role.DECOMPOSITION][target]).parameters.values())[
        len(call.args) :
    ]
    return [p.name for p in parameters if p.default is not p.empty and p.name not in call.kwargs]


def _with_item(values, position, item):
    return type(values)([*values[:position], item, *values[position + 1 :]])


def variants(value):
    if isinstance(value, np.ndarray):
        return list(_arrays_like(value))
    if isinstance(value, str):
        return [value.upper(), value.lower(), value[:1], "?", None]
    if isinstance(value, tuple | list):
        last = [_with_item(value, len(value) - 1, v) for v in variants(value[-1])] if value else []
        other = list if isinstance(value, tuple) else tuple
        return [other(value), value[::-1], value[:0], value[:1], value * 2, None, 1, *last]
    return NUMBERS if value is None or np.isscalar(value) else []


def _arrays_like(a):
    finite = np.nan_to_num(a, posinf=9, neginf=0)
    for dtype in DTYPES:
        yield (finite if np.dtype(dtype).kind in "iu" else a).astype(dtype)
    frozen = a.copy()
    frozen.flags.writeable = False
    yield from (frozen, a[None], a.T, a.tolist(), np.zeros_like(a), np.ones((), a.dtype), 2, 1.5)
    yield a.dtype.type(1)
    for axis in range(a.ndim):
        yield from (np.split(a, [length], axis)[0] for length in (0, 1, 2))
    if a.size > 1:
        yield from (a[::-1], a[0])
        for special in {"f": (np.nan, np.inf, -0.0), "i": (-1, 99)}.get(a.dtype.kind, ()):
            for position in (0, -1):
                changed = a.copy()
                changed.flat[position] = special
                yield changed
