"""Every operator and every ufunc that has a row, on two operands of given kinds."""

import itertools
import operator
import warnings

import numpy as np

import tostatic
from oracle import same_bits
from tostatic.program.ops.functions import FUNCTIONS

UFUNCS = [f for name in FUNCTIONS if isinstance(f := getattr(np, name, None), np.ufunc)]
NAMES = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift eq ne lt le gt ge"
OPERATORS = [getattr(operator, name) for name in NAMES.split()] + [divmod]
BINARY = OPERATORS + [f for f in UFUNCS if f.nin == 2] + [np.float_power]
UNARY = [operator.neg, operator.pos, operator.invert, abs]
UNARY += [f for f in UFUNCS if f.nin == 1]
EXACT = {"floor_divide", "remainder", "fmod", "nextafter", "ldexp"}
ROUNDED = {name for name, row in FUNCTIONS.items() if row.cost >= 20 and name not in EXACT}
ROUNDED |= {"pow", "float_power"}

CODES = "?bhilBHILefdFD"
KINDS = [(form, code) for form in ("array", "scalar") for code in CODES]
KINDS += [("python", code) for code in "?ldD"]
REALS = [0.0, -0.0, 1, -1, 0.5, -2.5, 2, 3, 0.1, 6e4, -1e30, 1e308, 1e-40, np.inf, -np.inf, np.nan]


def numbers(code):
    dtype = np.dtype(code)
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        listed = [0, 1, -1, 2, -3, 7, 63, 64, 200, 2**24 + 1, 2**53 + 1, info.min, info.max]
        return np.array([n for n in listed if info.min <= n <= info.max], dtype)
    listed = {"b": [False, True], "f": REALS, "c": [0, 1, -2.5, 2, 1j, 0.1 - 3j, -1 + 0.5j]}
    with np.errstate(all="ignore"):
        return np.array(listed[dtype.kind]).astype(dtype)


def operands(kind, axis):
    """Arrays lie along different axes, so that one call meets every pair of numbers."""
    form, code = kind
    if form == "array":
        return [np.expand_dims(numbers(code), axis)]
    return numbers(code).tolist() if form == "python" else list(numbers(code))


def batch(functions):
    """One compilation for all the functions; `wanted` spares a call those that would raise."""

    def run(wanted, *args):
        return [f(*args) if wanted[k] else None for k, f in enumerate(functions)]

    return run


def attempt(function, *args):
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*args)
    except Exception as error:
        return error


def is_in_scope(function, args):
    """Python would take very long over some powers and shifts, only to leave 64 bits.

    On the root of -inf and on complex powers of NaN, Python and NumPy's own loops disagree.
    """
    if "pow" in function.__name__ and not any(map(np.ndim, args)):
        if args == (-np.inf, 0.5) or (np.iscomplexobj(args[0]) and args[1] != args[1]):
            return False
    grows = function in (operator.pow, operator.lshift) and all(isinstance(a, int) for a in args)
    return not (grows and args[1] > 200)


def needs_python(function, args, expected):
    """Results that are documented to raise or to fall back: their type depends on the values."""
    ints = [n for n in (*args, *np.ravel(np.array(expected, object))) if type(n) is int]
    if any(not -(2**63) <= n < 2**63 for n in ints):
        return True
    if not all(type(arg) in (bool, int, float, complex) for arg in args):
        return False
    usual = type(attempt(function, *(type(arg)(1) for arg in args)))
    return type(expected) is not usual or any(abs(n) > 2**53 for n in ints)


def agree(function, got, expected):
    if isinstance(expected, Exception) or type(got) is not type(expected):
        return isinstance(got, type(expected))
    if isinstance(expected, tuple):
        return all(agree(function, *pair) for pair in zip(got, expected, strict=True))
    got, expected, name = np.asarray(got), np.asarray(expected), function.__name__
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return False
    if got.dtype.kind not in "fc":
        defined = (expected >= -1) & (expected <= 1) if name == "reciprocal" else True
        return ((got == expected) | ~np.array(defined)).all()
    if same_bits(got.real, expected.real) and same_bits(got.imag, expected.imag):
        return True
    rounded = name in ROUNDED or got.dtype.kind == "c" or name.startswith("abs")
    if not rounded and "min" not in name and "max" not in name:
        return False
    finite = np.isfinite(expected) | (got.dtype.kind == "f")
    tolerance, tiny = 64 * np.finfo(got.dtype).eps * rounded, np.finfo(got.dtype).tiny * rounded
    with np.errstate(all="ignore"):
        return np.allclose(got[finite], expected[finite], tolerance, tiny, equal_nan=True)


def differences(kinds, backend, functions=None):
    """Yields a line for each result that differs from that of plain Python."""
    functions = tuple(functions or (UNARY if len(kinds) == 1 else BINARY))
    compiled = tostatic.to_static(batch(functions), full_graph=True, backend=backend)
    positions, raised = np.arange(len(functions)), set()
    for args in itertools.product(*map(operands, kinds, (0, 1))):
        expected = [attempt(f, *args) if is_in_scope(f, args) else None for f in functions]
        tried = [k for k in positions if expected[k] is not None]
        tried = [k for k in tried if not needs_python(functions[k], args, expected[k])]
        fine = [k for k in tried if not isinstance(expected[k], Exception)]
        errors = {(k, type(expected[k])) for k in tried if k not in fine} - raised
        raised |= errors
        for group in (fine, *([k] for k, _ in errors)):
            results = attempt(compiled, np.isin(positions, group), *args)
            for k in group:
                got = results if isinstance(results, Exception) else results[k]
                if not agree(functions[k], got, expected[k]):
                    yield f"{functions[k].__name__}{args}: {got!r}, plain {expected[k]!r}"
