"""Hold a compiled function against the plain one, with NumPy as the judge."""

import contextlib
import copy
import io
import itertools
import warnings

import numpy as np

import tostatic
from state import containers, leaves, outside_state, restoring

TOLERANCE = {2: 2e-3, 4: 2e-4, 8: 1e-9, 16: 1e-9}  # by the size of the float type


def assert_same(function, *make_args, backend="native", exact=True, full_graph=True):
    """Nothing that a caller can see may tell `to_static(function)` from `function`.

    Each of `make_args` builds the argument tuple of one call. The calls go to one compiled
    function, twice over so that the second round meets warm caches; that function is returned.
    `exact` compares floats bit for bit, NaN payloads aside; otherwise they may differ by rounding.
    """
    calls = (make_args or (tuple,)) * 2
    compiled = tostatic.to_static(function, full_graph=full_graph, backend=backend)
    expected = observe(function, function, calls)
    assert_equal(observe(compiled, function, calls), expected, exact)
    if full_graph:
        assert compiled.stats.recordings and not compiled.stats.fallbacks, "it ran as plain Python"
    return compiled


def assert_gradients(function, *make_args, argnums=(0,), backend="native", full_graph=True):
    """`vjp` gives the plain result, spares its arguments and agrees with finite differences."""
    rng = np.random.default_rng(0)
    compiled = tostatic.to_static(function, full_graph=full_graph, backend=backend)
    for make in make_args:
        expected, args = function(*make()), make()
        weights = tuple(rng.uniform(0.5, 1.5, np.shape(out))[()] for out in as_tuple(expected))
        result, pullback = tostatic.vjp(compiled, *args, argnums=argnums)
        gradients = pullback(weights if isinstance(expected, tuple) else weights[0])
        assert_equal(leaves(result, "result"), leaves(expected, "result"), exact=False)
        assert_equal(leaves(args, "args"), leaves(make(), "args"), exact=True)

        for position, gradient in zip(argnums, gradients, strict=True):
            start, gradient = args[position], np.asarray(gradient)
            assert (gradient.dtype, gradient.shape) == (start.dtype, start.shape)
            line = rng.standard_normal(start.shape) * (np.abs(start).max(initial=0) or 1)
            slope, spread = finite_difference(function, make, position, line, weights)
            have = np.sum(gradient * line)
            assert abs(have - slope) <= 1e-5 * abs(slope) + 3 * spread + 1e-10, (
                f"args[{position}]: slope {have:.8g}, finite difference {slope:.8g}"
            )


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def finite_difference(function, make, position, line, weights):
    """The weighted results' slope along `line`, at the steadiest step size, and its spread."""

    def shifted(step):
        args = make()
        args[position][...] += step * line
        return sum(np.sum(w * out).real for w, out in zip(weights, as_tuple(function(*args))))

    slopes = [(shifted(h) - shifted(-h)) / (2 * h) for h in (1e-4, 1e-5, 1e-6, 1e-7, 1e-8)]
    spread, slope = min((abs(a - b), a) for a, b in itertools.pairwise(slopes))
    return slope, spread


def observe(callee, plain, calls):
    """All that a caller can see after each call, and of every result after the last one."""
    seen, results = {}, []
    with restoring(plain), warnings.catch_warnings(action="ignore"):
        for number, make in enumerate(calls):
            result, error, visible = observe_call(callee, plain, make())
            results.append(result)
            seen[f"call {number}: raised"] = error
            seen.update({f"call {number}: {path}": value for path, value in visible.items()})
        return seen | copy.deepcopy(leaves(results, "at the end: results"))


def observe_call(callee, plain, args):
    def reachable():
        return leaves(args, "args") | leaves(outside_state(plain), "outside")

    given, result, error = arrays(reachable()), None, None
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            result = callee(*args)
        except Exception as raised:
            error = raised
    visible = {"printed": printed.getvalue()} | leaves(result, "result") | reachable()
    visible |= containers({"args": args, "result": result}, "")
    for path, array in given.items():
        visible[f"{path} as passed"] = array
        if isinstance(array.base, np.ndarray):
            visible[f"{path}.base"] = array.base
    returned = arrays(leaves(result, "result"))
    for path, array in returned.items():
        visible[f"{path} is writeable"] = array.flags.writeable
        for name, other in (given | returned).items():
            visible[f"{path} shares memory with {name}"] = np.shares_memory(array, other)
        for name, other in given.items():
            visible[f"{path} is {name}"] = array is other
    return result, error, copy.deepcopy(visible)


def arrays(values):
    return {path: value for path, value in values.items() if isinstance(value, np.ndarray)}


def assert_equal(got, expected, exact):
    """Compare two tables of leaves by path."""
    for path, want in expected.items():
        assert path in got, f"{path} is missing"
        have = got[path]
        if isinstance(have, Exception) and not isinstance(want, Exception):
            raise have
        if isinstance(want, Exception):
            assert isinstance(have, type(want)), f"{path}: {have!r}, NumPy {want!r}"
            continue
        assert type(have) is type(want), f"{path}: {type(have)}, NumPy {type(want)}"
        have, want = np.asarray(have), np.asarray(want)
        assert (have.dtype.name, have.shape) == (want.dtype.name, want.shape), (
            f"{path}: {have.dtype}{have.shape}, NumPy {want.dtype}{want.shape}"
        )
        assert same_values(have, want, exact), f"{path}: {have!r}, NumPy {want!r}"
    assert got.keys() == expected.keys(), f"{min(got.keys() - expected.keys())} is extra"


def same_values(have, want, exact):
    if want.dtype.kind in "mM":  # NaT equals nothing.
        return np.array_equal(have.view(np.int64), want.view(np.int64))
    if want.dtype.kind not in "fc":
        return np.array_equal(have, want)
    if exact:
        return same_bits(have.real, want.real) and same_bits(have.imag, want.imag)
    tolerance = TOLERANCE[want.real.dtype.itemsize]
    scale = np.clip(float(np.abs(want[np.isfinite(want)]).max(initial=0)), 1e-4, 1e2)
    return np.allclose(have, want, tolerance, tolerance * scale, equal_nan=True)


def same_bits(have, want):
    equal = (have == want) & (np.signbit(have) == np.signbit(want))
    return np.all(equal | (np.isnan(have) & np.isnan(want)))
