"""Every row of the function table, and every cast, in C against NumPy on awkward numbers."""

import itertools

import numpy as np
import pytest

from oracle import assert_same
from tostatic.program.builder import Builder
from tostatic.program.ops import Map
from tostatic.program.ops.functions import FUNCTIONS
from tostatic.program.program import Program
from tostatic.program.recipes import Call, Slot, make_tuple
from tostatic.program.types import Array
from tostatic.runtime import backends
from tostatic.runtime.boundary import Stats
from tostatic.runtime.reference import Reference

DTYPES = [np.dtype(code) for code in "?bhilBHILefdFD"]
REALS = [0.0, -0.0, 1, -1, 0.5, -2.5, 3, 7.25, 0.1, 1e-7, 6e4, -1e30, np.inf, -np.inf, np.nan]
ROUNDED = {name for name, row in FUNCTIONS.items() if row.cost >= 20} - {
    *("floor_divide", "remainder", "fmod", "nextafter", "ldexp")
}


def samples(dtype):
    with np.errstate(all="ignore"):
        if dtype.kind == "c":
            parts = [0.0, -0.0, 1, -2.5, 0.1, 3]
            return np.array([complex(a, b) for a in parts for b in parts], dtype)
        if dtype.kind == "f":
            return np.array(REALS).astype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    info = np.iinfo(dtype)
    small = np.array([0, 1, -1, 2, -3, 7, 8, 31, 64, 100]).astype(dtype)
    return np.concatenate([small, np.array([info.min, info.max], dtype)])


def both_results(calls, arrays):
    """Each call is (function, result dtype, positions in `arrays`), and all make one program."""
    builder = Builder()
    inputs = [builder.add_input(Array(array.dtype, (0,)), 1) for array in arrays]
    builder.body.results = tuple(
        builder.one(Map(name, Array(dtype, (0,))), *(inputs[k] for k in positions))
        for name, dtype, positions in calls
    )
    result = Call(make_tuple, tuple(map(Slot, range(len(calls)))))
    program = Program("table", builder.entry, builder.body, result)
    native, _ = backends.native(program, Stats(), "native", pytest.fail)
    return zip(calls, native(*arrays), Reference(program, Stats())(*arrays))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_ufunc_agrees_with_numpy(dtype):
    a, b = (grid.ravel() for grid in np.meshgrid(samples(dtype), samples(dtype)))
    exponents = np.abs(b // 2) if dtype.kind == "i" else b
    shifts = np.resize(np.array([0, 3, -20, 2**40, -(2**40)]), a.size)
    calls = []
    for name, row in FUNCTIONS.items():
        ufunc = getattr(np, name, None)
        if isinstance(ufunc, np.ufunc) and dtype.kind in row.kinds:
            positions = (0, {"power": 2, "ldexp": 3}.get(name, 1))[: ufunc.nin]
            given = [[a, b, exponents, shifts][k].dtype for k in positions]
            *loop, result = ufunc.resolve_dtypes((*given, None))
            calls += [(name, result, positions)] if loop == given else []
    for (name, *_), got, expected in both_results(calls, [a, b, exponents, shifts]):
        if name == "reciprocal" and dtype.kind in "iu":
            got, expected = got[a != 0], expected[a != 0]
        if dtype.kind == "c" or (dtype.kind == "f" and name in ROUNDED):
            tolerance = 16 * np.finfo(dtype).eps
            np.testing.assert_allclose(got, expected, tolerance, tolerance, err_msg=name)
            continue
        np.testing.assert_array_equal(got, expected, name, strict=True)
        if got.dtype.kind == "f" and not name.startswith(("min", "max", "fmin", "fmax")):
            numbers = ~np.isnan(got)
            assert (np.signbit(got) == np.signbit(expected))[numbers].all(), name


def test_every_cast_agrees_with_numpy():
    fitting = np.array([0, 1, 2.5, 100.75, 0.1, 127])
    arrays = [samples(dtype) for dtype in DTYPES] + [fitting.astype(dtype) for dtype in DTYPES]
    calls = [
        ("cast", target, (k + len(DTYPES) * (source.kind in "fc" and target.kind in "iu"),))
        for (k, source), target in itertools.product(enumerate(DTYPES), DTYPES)
    ]
    for call, got, expected in both_results(calls, arrays):
        np.testing.assert_array_equal(got, expected, str(call), strict=True)


def dividends_and_divisors(dtype, count=200_000):
    """Numbers of every size. Half of the quotients are whole, or as nearly so as can be."""
    rng, info = np.random.default_rng(0), np.iinfo(dtype)
    shifts = rng.integers(0, info.bits, (2, count), dtype)
    a, b = rng.integers(info.min, info.max, (2, count), dtype, endpoint=True) >> shifts
    a[::2] = (a // np.maximum(abs(b), 1) * b + rng.integers(-1, 2, count).astype(dtype))[::2]
    ends = np.array([info.min, info.min + 1, info.max // 2 + 1, info.max - 1, info.max], dtype)
    ends = np.append(ends, np.arange(-3, 4).astype(dtype))
    a[: ends.size**2], b[: ends.size**2] = np.repeat(ends, ends.size), np.tile(ends, ends.size)
    return a, b


def test_integer_division_in_vectors_is_exact():
    arrays = [each for dtype in "bhilBHIL" for each in dividends_and_divisors(dtype)]
    pairs = range(0, len(arrays), 2)
    calls = [(f, arrays[k].dtype, (k, k + 1)) for f in ("floor_divide", "remainder") for k in pairs]
    for call, got, expected in both_results(calls, arrays):
        np.testing.assert_array_equal(got, expected, str(call))


@pytest.mark.parametrize("dtype", "fd")
def test_ldexp_rounds_once_at_any_exponent(dtype):
    def make():
        rng, info = np.random.default_rng(0), np.finfo(dtype)
        a = np.frombuffer(rng.bytes(100_000 * info.bits // 8), dtype)
        exponents = rng.integers(-4 * info.maxexp, 4 * info.maxexp, len(a))
        exponents[::2] = info.minexp - np.frexp(a[::2])[1] - exponents[::2] % 60
        exponents[:2] = 2**31 - 1, -(2**31)
        return a, exponents

    assert_same(lambda a, exponents: np.ldexp(a, exponents), make, exact=True)


@pytest.mark.parametrize("dtype", "bilI")
def test_integer_division_by_constants_is_exact(dtype):
    def divided(a):
        by_negative = (a // -1, a // -5, a % -4) if a.dtype.kind == "i" else ()
        return a // 1, a // 7, a // 16, a % 7, a % 16, a // 0, *by_negative

    assert_same(divided, lambda: dividends_and_divisors(dtype, 20_000)[:1])


@pytest.mark.parametrize("dtype", [np.dtype("F"), np.dtype("D")], ids=str)
def test_complex_functions_at_the_ends_of_the_range(dtype):
    info = np.finfo(dtype)
    edge = np.log(info.max) + 0.5
    sizes = [0, info.smallest_subnormal * 9, 1e-9, 1.5, 30, edge, info.max, np.inf, np.nan]
    z = np.array([complex(a, b) for a in np.outer(sizes, [1, -1]).flat for b in sizes], dtype)
    calls = [(name, dtype, (0,)) for name in ("sqrt", "exp", "sin", "cos", "sinh", "cosh")]
    for call, got, expected in both_results(calls, [np.append(z, z.conj())]):
        for ours, numpys in (got.real, expected.real), (got.imag, expected.imag):
            signless = ~np.isfinite(got) & np.isnan(expected)  # C leaves these signs open.
            ours, numpys = (np.where(signless, abs(part), part) for part in (ours, numpys))
            compared = ~(abs(numpys) < 1e30 * info.tiny) | (numpys == 0)
            np.testing.assert_allclose(
                ours[compared], numpys[compared], 16 * info.eps, info.tiny, err_msg=call[0]
            )


def test_float16_is_reached_in_one_rounding():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float64)
    ties = (halves + np.append(halves[1:], 65536)) / 2
    near = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    ((_, got, expected),) = both_results([("cast", np.dtype("e"), (0,))], [np.append(near, -near)])
    assert got.tobytes() == expected.tobytes()


def test_every_float16_converts_to_and_from_float32():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    ((_, got, expected),) = both_results([("cast", np.dtype("f"), (0,))], [halves])
    np.testing.assert_array_equal(got, expected)
    steps = np.arange(0, 2**32, 2**12, dtype=np.uint32)  # Among them is every tie.
    singles = np.concatenate([steps - 1, steps, steps + 1]).view(np.float32)
    ((_, got, expected),) = both_results([("cast", np.dtype("e"), (0,))], [singles])
    assert (got.view(np.uint16) == expected.view(np.uint16))[~np.isnan(singles)].all()
    assert np.isnan(got[np.isnan(singles)]).all()


def test_signed_and_unsigned_integers_compare_by_value():
    a, b = (grid.ravel() for grid in np.meshgrid(samples(np.dtype("l")), samples(np.dtype("L"))))
    calls = [(name, np.dtype(bool), at) for name in ("less", "equal") for at in ((0, 1), (1, 0))]
    for call, got, expected in both_results(calls, [a, b]):
        np.testing.assert_array_equal(got, expected, str(call))
