"""Functions of other packages, and the user's own `not_to_static` ones, called from a program."""

import importlib
import operator

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
import scipy.ndimage
import scipy.signal
import scipy.spatial.distance
import scipy.special
import scipy.stats

from oracle import assert_same
from tostatic import ConversionError, not_to_static, to_static
from tostatic.program.serialize import names
from tostatic.transpiler.record.foreign import allowed, purity


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def listed():
    for table in (allowed.PURE, allowed.WRITE_THEIR_FIRST):
        for owner, text in table.items():
            module, _, path = owner.partition(":")
            found = importlib.import_module(module)
            found = operator.attrgetter(path)(found) if path else found
            yield from ((name, getattr(found, name, None)) for name in text.split())


def test_every_listed_function_is_recognised():
    assert [name for name, each in listed() if each and not purity.is_allowed(each)] == []


def test_whatever_a_saved_program_may_call_is_allowed():
    for module in set(names._MODULES) - {"operator", "builtins"}:
        functions = [each for each in names._members(module).values() if not isinstance(each, type)]
        assert [each for each in functions if not purity.is_allowed(each)] == []


def labels_into(mask, labels):
    before = labels + 1
    count = scipy.ndimage.label(mask, output=labels)
    return before, labels + 1, count


def labels_by_position(mask, labels):
    before = labels + 1
    scipy.ndimage.label(mask, None, labels)
    return before, labels + 1


def distances_into(mask, labels):
    distances = np.zeros(mask.shape)
    before = distances + 1
    scipy.ndimage.distance_transform_edt(mask, distances=distances)
    return before, distances + 1


def filter_into(mask, labels):
    before = labels * 2
    result = scipy.ndimage.maximum_filter(mask * 3, 2, output=labels)
    result += 1
    return before, labels * 2, result


def ufunc_into(mask, labels):
    out = np.zeros(mask.shape)
    before = out + 1
    scipy.special.j1(mask * 2.0, out)
    return before, out + 1


@pytest.mark.parametrize(
    "function", [labels_into, labels_by_position, distances_into, filter_into, ufunc_into]
)
def test_a_declared_write_keeps_its_place(function):
    assert_same(function, lambda: (normal(9, 9) > 0, np.zeros((9, 9), np.int32)))


def noisy(values):
    print("called")
    return values.sum()


NOISY_UFUNC = np.frompyfunc(print, 1, 1)
IMPURE = {
    "overwrite by position": lambda a: scipy.linalg.hessenberg(a, False, True),
    "overwrite by keyword": lambda a: scipy.linalg.inv(a.T, overwrite_a=True),
    "global stream": lambda a: scipy.linalg.clarkson_woodruff_transform(a, 5),
    "unseeded": lambda a: scipy.spatial.distance.directed_hausdorff(a, a + 1, None)[0],
    "prints": lambda a: scipy.integrate.romb(a[0], show=True),
    "calls a builtin": lambda a: scipy.ndimage.labeled_comprehension(a, a > 0, 1, print, float, 0),
    "calls the user": lambda a: scipy.ndimage.generic_filter(a, noisy, 2),
    "unknown ufunc": lambda a: NOISY_UFUNC(a[0, 0]),
    "reads options": lambda a: np.array2string(np.float64(0.123456789)),
}


@pytest.mark.parametrize("name", IMPURE)
def test_a_call_that_may_have_an_effect_is_never_probed(name, capsys):
    np.random.seed(1)
    with pytest.raises(ConversionError):
        to_static(IMPURE[name], full_graph=True, backend="reference")(normal(9, 9))
    assert np.random.random() == np.random.RandomState(1).random()
    assert not capsys.readouterr().out


@pytest.mark.parametrize("extra", [(), (0.3,)])
def test_a_function_that_draws_numbers_keeps_the_global_stream(extra):
    function = scipy.linalg.fractional_matrix_power if extra else scipy.linalg.logm

    def drawing(a):
        return np.random.random(), function(a, *extra), np.random.random()

    def make():
        np.random.seed(1)
        return (np.eye(9) * 4 + normal(9, 9) @ normal(9, 9).T,)

    assert_same(drawing, make, backend="reference")


def test_lapack_gets_no_invented_pivots(monkeypatch):
    seen, form = [], allowed.SAFE_FORMS["lu_solve"]

    def watched(solve, *args):
        return form(lambda factors, b: seen.append(factors[1]) or solve(factors, b), *args)

    monkeypatch.setitem(allowed.SAFE_FORMS, "lu_solve", watched)

    def solved(a, b):
        return scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b)

    args = normal(3, 3), np.ones(3)  # Without `exact`, library code knows the result's type.
    assert np.array_equal(to_static(solved, backend="reference", exact=True)(*args), solved(*args))
    assert seen and all(pivots.max() < len(pivots) for pivots in seen)


def test_pure_functions_of_each_family_still_compile():
    def varied(a):
        b, c = scipy.signal.butter(2, 0.2)
        return (
            scipy.signal.filtfilt(b, c, a.ravel()),
            scipy.stats.norm.cdf(a, scale=2.0),
            scipy.ndimage.generic_filter(a, np.std, 2),
            scipy.ndimage.gaussian_filter(a, 1.0, output=np.float32),
            scipy.linalg.lu_factor(a, False),
            np.polynomial.hermite_e.hermeval(a, [1.0, 2.0]),
            np.r_["0,2", a[0], a[1]],
            a.byteswap().byteswap(),
        )

    assert_same(varied, lambda: (normal(9, 9),), backend="reference", exact=False)


class Device:
    def __init__(self):
        self.buffer = np.zeros(50)

    @not_to_static(returns=np.zeros(1))
    def read(self):
        self.buffer += 1
        return self.buffer


def writes_the_result(device, frozen):
    device.read()[:] = 42


def copies_before_the_next_call(device, frozen):
    last, total = device.read(), 0.0
    for _ in range(3):
        old = last * 1.0
        last = device.read()
        total += (last - old).sum()
    return total


def two_results_are_one_array(device, frozen):
    first, second = device.read(), device.read()
    before = second + frozen
    first += 5
    return before, second + frozen


def the_result_is_an_input(device, frozen):
    result = device.read()
    before = device.buffer * 2
    result[::2] = 7
    return before, device.buffer * 2


def the_result_changes_in_a_loop(device, frozen):
    first, total = device.read(), np.zeros(50)
    for _ in range(40):
        total += np.sqrt(first * 2.0) / 3.0
        device.read()
    return total


KEPT = [None]
keep = not_to_static(lambda array: KEPT.__setitem__(0, array))
spoil = not_to_static(lambda: KEPT[0].fill(3.0))
look = not_to_static(lambda: float(KEPT[0].sum()), returns=float)


def a_kept_array_is_reached_later(device, frozen):
    own = frozen + 1
    keep(own)
    before = own * 2
    spoil()
    after = own * 2
    own[:10] = 9
    return before, after, look()


@pytest.mark.parametrize(
    "function",
    [
        writes_the_result,
        copies_before_the_next_call,
        two_results_are_one_array,
        the_result_is_an_input,
        the_result_changes_in_a_loop,
        a_kept_array_is_reached_later,
    ],
)
def test_what_a_callback_can_reach_is_outside_memory(function, backend):
    assert_same(function, lambda: (Device(), np.broadcast_to(1.0, 50)), backend=backend)


def test_a_tall_matrix_is_taken_to_have_full_rank():
    def fit(a, b):
        b *= 2
        return scipy.linalg.lstsq(a, b)[:3]

    rng = np.random.default_rng
    assert_same(fit, lambda: (rng(0).random((50, 3)), np.arange(50.0)), backend="reference")
