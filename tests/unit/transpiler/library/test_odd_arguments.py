"""NumPy's functions on empty, invalid and odd arguments, where a decomposition easily goes astray.

EVERY_NATIVE_CASE=1 compiles every row, and ODD_ARGUMENTS_EVERY=1 compares every generated call.
"""

import functools
import itertools
import os
import warnings

import numpy as np
import pytest

import tostatic
from library_calls import EXACT, ROUNDED
from numpy_calls import arguments, as_functions, lines
from odd_arguments import ordinary_calls, varied_calls
from one_call import difference, invoke
from oracle import assert_gradients, assert_same

EVERY = int(os.environ.get("ODD_ARGUMENTS_EVERY", "293"))

# These stay one program.
COMPILED = lines("""
np.triu(m, 5 * x)
np.hanning(5 * x), np.hamming(25 * x), np.blackman(x)
np.digitize(v, np.array([np.nan, 1.5, 2.3, np.nan]))
np.digitize(v, np.array([1.5, 2.3, np.nan])), np.digitize(v, np.array([np.nan, 2.3, 1.5]))
np.average(m, (1, 0), n)
np.average(flat, 1)
np.bincount(i[:0], empty), np.nanquantile(flat, [x, 0.5], 0), np.polyval(empty, k)
np.histogram(v, up[:2]), np.histogram(v, up[:1])
np.histogram(counts, 4, (0, np.uint8(k)))
np.histogram(counts, 4, (-k, np.uint8(k)))
np.median(t[:0], (1, 2))
np.put(np.broadcast_to(v, (7,)), i[:0], 1)
np.putmask(np.broadcast_to(v, (7,)), mask, empty)
v[2**63]
v[2**70]
np.select([mask, ~mask], [counts, 2**63])
np.ravel_multi_index((i, i % 2), (2**62 - 1, k))
np.ravel_multi_index((i, i % 2), (2**62, k))
np.linspace(0, x, 5, axis=(0,)), np.linspace(0, x, 1, retstep=True)
np.arange(0, x, np.inf), np.arange(x, 9, np.inf, int), np.arange(stop=k)
np.einsum("i,i", v, w, optimize=True)
np.interp(empty, empty, empty)
np.meshgrid(v, i, sparse=True, copy=False)
np.arange(i[1], i[2], k - 2)
np.ix_([], i), np.float64(v)
np.clip(i, 0, 150 * k), np.clip(counts, -(2**63), 2**63 - 1)
np.where(mask, counts.astype(np.uint8), 150 * k)
np.where(mask, counts.astype(np.uint8), -1)
np.where(mask, -k, counts.astype(np.uint64))
np.where(True, 100 * k, np.int8(1))
np.where(mask, reals.astype(np.float16), 50_000 * k)
""")
NATIVE = COMPILED if os.environ.get("EVERY_NATIVE_CASE") else COMPILED[::4]

# These may run as plain Python.
RARE = lines("""
np.clip(i, 0, 2**70)
np.where(mask, counts, 2**63)
np.where(mask, counts, 2**64)
np.where(mask, counts.astype(np.uint64), 2**64 - 1)
np.digitize(2**54, np.array([2**54 + 1, 2**54 - 1]))
np.digitize(v, np.array([-3, np.nan, 1, 2, 3]))
np.ravel_multi_index((far, i), (3, 1 - k), mode="wrap")
np.repeat(v, 2**63)
np.isclose(v, w, atol=2**70)
np.lib.stride_tricks.as_strided(v, (3, 2), (16, 8))
np.asarray(i, np.longlong)
np.pad(v, (1, np.uint8(k))), np.pad(v, (k, True))
np.pad(v, ())
np.pad(v, x)
np.tensordot(m, f, ([0], [0], [1]))
np.histogram2d(v, w, k, [[-1, 1], [0, ()]])
np.histogram(np.array([0.5, 0.5 + 1e-15])), np.histogram_bin_edges(np.full(2, 1e17))
np.histogram2d(np.full(7, 1e17), v, 4)
np.take(v, far, mode="Clip")
np.einsum("i,i,i->i", v, w, v, optimize=["einsum_path", (0, 1)])
np.histogram2d(v, w, np.array([-3, 0, 3, np.nan]))
np.rot90(m, axes=None)
np.tensordot(v, w, np.uint64(1))
np.linalg.cross(points, s)
np.pad(m, ((1, 0), (0, (0, 1))))
np.tensordot(m, n, np.array([1, 0]))
np.nan_to_num(wild, np.array(1)), np.nan_to_num(holed, k - 2)
np.arange(np.uint64(1), k, -3)
np.roll(v, np.uint8(k))
np.take(v, i.astype(np.uint64))
np.size(t, (0, 2))
np.fft.rfftn(t.T)
np.delete(v, 2**63)
np.choose(2**63, [v, w])
s.transpose((2, 0, 1))
s.squeeze(k)
np.squeeze(z, 0), np.squeeze(s, -1)
np.resize(v, np.array(1))
np.eye(3, k=x)
np.sum(m, [0, 1])
np.sum(m, out=one)
""")


@pytest.fixture(scope="module")
def functions(tmp_path_factory):
    return as_functions(COMPILED + RARE, tmp_path_factory.mktemp("calls"))


@pytest.mark.parametrize(
    ("row", "backend"),
    [(row, "reference") for row in COMPILED] + [(row, "native") for row in NATIVE],
)
def test_an_edge_is_compiled(row, backend, functions):
    make = functools.partial(arguments, row, "float64")
    assert_same(functions[row], make, backend=backend, exact=False)


@pytest.mark.parametrize("row", RARE)
def test_a_rare_call_does_what_numpy_does(row, functions):
    make = functools.partial(arguments, row, "float64")
    assert_same(functions[row], make, backend="reference", full_graph=False)


def test_repeats_whose_sum_wraps_are_refused():
    """NumPy is no judge here, as it crashes."""
    repeated = tostatic.to_static(lambda a, n: np.repeat(a, n), full_graph=True)
    with pytest.raises(ValueError, match="more than an array can hold"):
        repeated(np.ones(3), np.array([2**63 - 1, 2**63 - 1, 5]))


def test_einsum_with_a_planned_path_has_a_gradient():
    a, b = np.linspace(1, 2, 30).reshape(5, 6), np.linspace(-1, 1, 6)
    path, _ = np.einsum_path("ij,ik,k->j", a, a, b)

    def product(a, b):
        return np.einsum("ij,ik,k->j", a, a, b, optimize=path)

    assert_gradients(product, lambda: (a.copy(), b.copy()), backend="reference")


def test_a_histogram_takes_its_range_from_an_array():
    def counts(x, limits):
        return np.histogram2d(x, x * x, 3, limits)

    args = np.linspace(-1, 2, 9), np.array([[0.0, 2.0], [0.0, 3.0]])
    assert not assert_same(counts, lambda: args, backend="reference").stats.host_calls


def test_ordinary_calls_with_one_odd_argument(tmp_path):
    differences, compared = [], 0
    with warnings.catch_warnings(action="ignore"):
        calls = itertools.chain(*map(varied_calls, ordinary_calls(EXACT + ROUNDED, tmp_path)))
        for call in itertools.islice(calls, 0, None, EVERY):
            compiled = tostatic.to_static(invoke, full_graph=True, backend="reference")
            try:
                found = difference(call, compiled, call.copied(), call.copied())
            except tostatic.ConversionError:
                continue
            compared += 1
            if found:
                differences.append(f"{call}\n  {found}")
    assert not differences, "\n".join(differences)
    assert compared > 30_000 // EVERY


def test_a_string_scalar_has_its_own_methods():
    def methods(text):
        return text.squeeze(axis=()), text.partition("b")

    assert_same(methods, lambda: (np.str_("abc"),), backend="reference")
