"""Corners in which the compiled function once differed from NumPy, or easily might."""

import dataclasses
import itertools
import types

import numpy as np
import pytest
import scipy.fft

from case import Case
from oracle import assert_same
from tostatic import ConversionError, to_static

CASES = []


def case(*calls):
    def register(function):
        CASES.append(Case(function, calls))
        return function

    return register


def six(dtype=float):
    return np.arange(6).astype(dtype)


@case(lambda: (six(np.float32), np.float64(2)))
def a_python_complex_takes_a_numpy_float_for_a_python_one(x, s):
    return 1j * s, (1j * s) * x, (s * 1j) * x


@case(lambda: (six(), -1), lambda: (six(), 2))
def a_negative_integer_power_fails_after_the_write(x, k):
    x[0] = 7
    return np.int64(3) ** k


@case(lambda: (six(int),))
def where_spares_the_negative_exponents(x):
    return np.power(2, x - 2, out=x.copy(), where=x >= 2)


@case(
    lambda: (six(), np.array([], bool)), lambda: (six(), six() > 2), lambda: (six(), six()[1:] > 2)
)
def an_empty_mask_fits_any_axis(x, mask):
    x[mask] = 3
    return x[mask]


@case(
    lambda: (np.zeros((3, 0)), np.zeros((2, 2, 0))), lambda: (np.zeros((3, 1)), np.ones((2, 2, 1)))
)
def an_empty_value_may_have_any_leading_axes(x, value):
    x[[0, 1]] = value


@case(*(lambda d=d, v=v: (six(d), v) for d in "?lD" for v in (np.ones(1), np.ones(2), [0, 0])))
def a_sequence_in_one_element(x, value):
    x[1] = 0
    x[0] = value


@case(*(lambda n=n: (np.zeros(n), [True] * n) for n in (5, 6, 7, 0)))
def an_empty_list_is_no_mask(x, key):
    x[key] = np.ones((1, 1))


@case(lambda: (np.array(1.0),))
def a_flag_on_a_0d_array_is_a_mask(x):
    x[True] = np.ones((1, 1))


@case(lambda: (np.zeros((1,) * 63),))
def a_result_has_at_most_64_axes(x):
    return x[None, None].ndim


@case(lambda: (six(),), lambda: (-six(),))
def lists_built_at_run_time_as_keys_and_values(x):
    rows = [int(v) for v in x if v > 2]
    np.add.at(x, rows, rows)
    return x[rows], x[[v > 2 for v in x]]


@case(lambda: (six(np.float32), np.array([0, 0, 1])), lambda: (six(int), np.array([0, 0, 1])))
def at_rounds_from_a_wider_type_at_each_step(x, rows):
    np.add.at(x, rows, 1.1)
    np.negative.at(x, rows[1:])
    np.maximum.at(x, rows, [1.5, 2, 3])


@case(lambda: (six(),))
def indices_that_were_in_range_are_checked_again_after_a_write(x):
    rows = np.arange(len(x))
    for _ in range(3):
        x[rows] += 1
        rows[::2] += 1


@case(lambda: (six(),))
def a_mask_is_counted_again_after_a_write(x):
    total = x[x > 2].sum()
    for k in range(len(x)):
        total += x[x > 2].sum()
        x[k] = 9
    return total


@case(lambda: (six(),))
def a_reduction_over_no_axis_keeps_the_selected_elements(x):
    return np.sum(x[x > 2], axis=())


@case(lambda: (six(int),))
def numpys_integers_wrap_where_sizes_would_not(x):
    i, j = x[2] * 2**62, x[1] + (2**63 - 1)
    return i > 0, i // 3, i % 7, abs(i), j > x[1], j - 1 > j


@case(lambda: (six(),))
def a_new_array_may_have_its_shape_set(x):
    rows, columns = np.mgrid[0 : len(x), 0:2]
    values = np.ndarray((len(x), 2))
    values[...] = x[:, None]
    kept = [np.asarray(values)]
    rows.shape = columns.shape = values.shape = -1
    return kept[0] + rows * columns


@case(lambda: (six().reshape(2, 3),))
def a_flat_iterator_sees_later_writes(x):
    total = 0.0
    for value in x.T.flat:
        x[-1, -1] += 1
        total += value
    return total


@case(lambda: (six(),))
def a_scalar_has_no_length(x):
    return [hasattr(v, name) for v in (x[0], np.int8(1)) for name in ("__len__", "__iter__", "dot")]


@case(lambda: (np.zeros((6, 6)), 6), lambda: (np.zeros((6, 6)), 0))
def a_list_of_rows_that_may_be_empty_is_stored(x, n):
    x[:n, :n] = [[i - j for i in range(n)] for j in range(n)]


@case(lambda: (np.arange(80.0).reshape(40, 2),))
def a_sum_over_some_rows_is_an_array(x):
    total = sum(row for row in x)
    return np.maximum(total, 0, out=total)


@case(lambda: (np.arange(40),), lambda: (-np.arange(40),))
def lists_and_totals_whose_dtype_depends_on_the_path(x):
    counts, times, total = [], [0], 0
    for v in x[x > 0]:
        counts.append(v)
        times.append(v / 2)
        total += v / 4
    rounded = np.round(total, 1), round(total, 1), np.mean([total, 1])
    return np.mean(counts), np.delete(x, counts), np.mean(times), np.diff(times), rounded


@case(lambda: (six(int),), lambda: (-six(int),))
def integers_that_may_be_pythons_or_numpys(x):
    n = x[4] if x[1] > 0 else 3
    return np.ravel_multi_index((n, 1), (6, 6)), np.linspace(0, 1, num=n), np.eye(n), np.roll(x, n)


class Options:
    def __init__(self, gain):
        self.hidden = {"gain": gain}

    def keys(self):
        return self.hidden.keys()

    def __getitem__(self, key):
        return self.hidden[key]


@case(lambda: (six(),))
def an_object_is_unpacked_by_its_own_keys(x):
    return {**Options(x[1])}


@case(lambda: (six(),))
def a_host_call_takes_a_difference_of_unknown_sizes(x):
    return np.random.default_rng(0).integers(len(x[x > 0]) - len(x[x > 3]), size=2)


@case(lambda: (six(),))
def product_reads_at_once_and_pairwise_as_it_goes(x):
    for a, b in itertools.product(x, x[:2]):
        x += a - b
    for k, (a, b) in enumerate(itertools.pairwise(x)):
        x[(k + 2) % 6] = a + b


@case(lambda: (six(),))
def none_may_be_the_best_item(x):
    return max([None, 1], key=lambda item: x[item is None and 1], default=3)


@dataclasses.dataclass
class Scaled:
    gain: dataclasses.InitVar[float] = 2.0
    offset: dataclasses.InitVar[float] = 1.0

    def __post_init__(self, gain, offset):
        self.value = gain - 10 * offset


@case(lambda: (six(),))
def init_only_fields_have_their_defaults(x):
    return Scaled(offset=x[3]).value, Scaled().value


@case(*(lambda t=t, n=n: (six(t), n) for t, n in [("i1", 255), ("i1", 9), ("u8", -1), ("u8", 9)]))
def one_flat_element_that_overflows_is_a_value_error(x, number):
    x.flat[2] = number


@case(lambda: (six(),))
def scipys_transforms_are_called(x):
    return scipy.fft.dct(scipy.fft.fft(x).real)


@case(lambda: (six(),))
def a_simple_namespace_is_returned(x):
    return types.SimpleNamespace(doubled=2 * x)


@pytest.mark.parametrize("example", CASES, ids=str)
def test_a_corner_does_what_numpy_does(example, backend):
    assert_same(example.function, *example.calls, backend=backend)


def test_setting_the_shape_of_an_array_that_is_held_elsewhere_falls_back(backend):
    def argument(x):
        x.shape = (2, 3)

    def merged(x):
        new = x + 1
        either = new if x[0] < 1 else x
        new.shape = (2, 3)
        return either

    for function in (argument, merged):
        with pytest.raises(ConversionError, match="held elsewhere"):
            to_static(function, full_graph=True, backend=backend)(np.arange(6.0))


def objects_in_a_list_are_compared(x):
    items = [Scaled(v) for v in x]
    return sum(a is b for a in items for b in items), items[3] in items


def merged_objects_are_compared(x):
    a, b = [Scaled()] * 2 if x[1] > 0 else (Scaled(), Scaled())
    return a is b


def merged_tuples_are_compared(x):
    first = x[0], x[1]
    return (first if x[1] > 0 else (x[2], x[3])) is first


def a_flat_iterator_is_resumed(x):
    items = x.flat
    return sum(items), sum(items)


def a_dict_grows_while_it_is_iterated_over(x):
    table = {0: x}
    for key in table:
        table[key + 1] = x


def next_is_given_a_list(x):
    return next([x[0]])


class Proxy:
    def __getattr__(self, name):
        raise AttributeError(name)


def a_missing_attribute_is_caught(x):
    return hasattr(Proxy(), "size")


@pytest.mark.parametrize(
    "function",
    [
        objects_in_a_list_are_compared,
        merged_objects_are_compared,
        merged_tuples_are_compared,
        a_flat_iterator_is_resumed,
        a_dict_grows_while_it_is_iterated_over,
        next_is_given_a_list,
        a_missing_attribute_is_caught,
    ],
)
def test_what_a_program_cannot_tell_is_left_to_python(function):
    assert_same(function, lambda: (np.arange(40.0),), backend="reference", full_graph=False)


def test_a_vectorized_function_is_not_unrolled_over_several_short_axes():
    def clipped(x):
        return np.vectorize(lambda v: max(v, 0.0))(x[0] + np.zeros((9, 9, 9)))

    assert len(str(to_static(clipped).program(six())).splitlines()) < 100
