"""Hold one call of a NumPy function against its compiled form, on copies of the arguments."""

import copy
import ctypes
import warnings

import numpy as np
from numpy.lib.array_utils import byte_bounds

import tostatic
from oracle import assert_equal, observe_call
from state import walk

# The functions whose floats may differ by rounding, or by the sign of a zero.
INEXACT = set(
    """
    reduce accumulate sum prod nansum nanprod cumprod nancumprod cumulative_prod trace mean nanmean
    var nanvar std nanstd average cov corrcoef trapezoid convolve correlate polyval vander gradient
    matmul dot inner vdot vecdot matvec vecmat outer kron tensordot cross einsum multiply divide
    square reciprocal absolute sign norm vector_norm matrix_norm solve inv det power float_power
    sqrt cbrt hypot exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 sin cos tan sinh cosh
    tanh arcsin arccos arctan arctan2 arcsinh arccosh arctanh angle sinc logspace hanning hamming
    multi_dot matrix_power
    blackman histogram histogram2d histogramdd max min amax amin nanmax nanmin maximum minimum
    fmax fmin clip ptp
    """.split()
)
UNINITIALISED = {"empty", "empty_like", "ndarray"}
SEARCHED = {"searchsorted": 0, "interp": 1}  # The position of the argument that must be sorted.
SUBSCRIPTED = {np.r_: "r_", np.c_: "c_", np.mgrid: "mgrid", np.ogrid: "ogrid"}
ALIGNMENT = 64


class Call:
    """A function and its arguments. For a method, `function` is a name and `args[0]` the owner."""

    def __init__(self, function, args, kwargs):
        if isinstance(getattr(function, "__self__", None), np.ndarray | np.generic | np.ufunc):
            function, args = function.__name__, (function.__self__, *args)
        self.function, self.args, self.kwargs = function, args, kwargs
        self.name = getattr(function, "__name__", function)

    def arrays(self):
        values = (value for _, value in walk((self.args, self.kwargs), ""))
        return [value for value in values if isinstance(value, np.ndarray)]

    def copied(self):
        """The arguments of `invoke`, in new memory with the same strides, flags and overlaps."""
        numeric = [a for a in self.arrays() if type(a) is np.ndarray and a.dtype.kind in "biufc"]
        given = [value for _, value in walk((self.args, self.kwargs), "")]
        dtypes = [value for value in given if isinstance(value, np.dtype)]
        kept = {id(each): each for each in (*SUBSCRIPTED, *dtypes)}  # NumPy goes by their identity.
        return self.function, *copy.deepcopy(
            (self.args, self.kwargs), overlapping_copies(numeric) | kept
        )

    def __str__(self):
        with np.printoptions(threshold=12, edgeitems=2, linewidth=10_000, legacy=False):
            named = [f"{key}={shown(value)}" for key, value in self.kwargs.items()]
            return f"{self.name}({', '.join([*map(shown, self.args), *named])})"


def shown(value):
    text = " ".join(repr(value).split())[:160]
    if type(value) is np.ndarray and not value.flags.c_contiguous:
        text += f" with strides {value.strides}"
    return text


def overlapping_copies(arrays):
    """A copy of each array, by its `id`. Arrays that overlap lie in one new buffer."""
    groups = []  # The lowest address, the end of the highest, and the arrays between them.
    for array in sorted(arrays, key=byte_bounds):
        low, high = byte_bounds(array) if array.size else (array.ctypes.data,) * 2
        if not groups or not array.size or low >= groups[-1][1]:
            groups.append([low, high, []])
        groups[-1][1] = max(groups[-1][1], high)
        groups[-1][2].append(array)
    made = {}
    for low, high, members in groups:
        buffer = bytearray(high - low + ALIGNMENT)
        start = (low - np.frombuffer(buffer, np.uint8).ctypes.data) % ALIGNMENT
        buffer[start : start + high - low] = ctypes.string_at(low, high - low)
        for a in members:
            layout = (buffer, start + a.ctypes.data - low, a.strides) if a.size else ()
            made[id(a)] = np.ndarray(a.shape, a.dtype, *layout)
            made[id(a)].flags.writeable = a.flags.writeable
    return made


def invoke(function, args, kwargs):
    if isinstance(function, str):
        return getattr(args[0], function)(*args[1:], **kwargs)
    return function(*args, **kwargs)


def observed(callee, arguments):
    """What a caller can see of one call, and the text of the warnings that it gave."""
    with warnings.catch_warnings(record=True, action="always") as caught, np.errstate(all="warn"):
        _, error, visible = observe_call(callee, None, arguments)
    return {"raised": error} | visible, " ".join(str(each.message) for each in caught)


def difference(call, compiled, plain_arguments, compiled_arguments):
    """How `compiled`, a form of `invoke`, differs from it; None if it does not.

    Raises `ConversionError` if the call falls back.
    """
    got, _ = observed(compiled, compiled_arguments)
    if isinstance(got["raised"], tostatic.ConversionError):
        raise got["raised"]
    expected, warned = observed(invoke, plain_arguments)
    if got["raised"] is not None and expected["raised"] is None:
        return f"raised: {got['raised']!r}, NumPy nothing"
    if has_open_values(call) or "invalid value encountered in cast" in warned:
        got, expected = without_values(got), without_values(expected)
    if has_equal_but_distinct_dtype(call):
        got["result is args[1][0]"] = expected["result is args[1][0]"] = None
    got, expected = comparable(got), comparable(expected)
    for path, text in expected.items():
        if isinstance(text, str) and isinstance(got.get(path), str) and got[path] != text:
            return f"{path}: {got[path][:200]}, NumPy {text[:200]}"
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            assert_equal(got, expected, exact=call.name not in INEXACT)
    except AssertionError as error:
        return " ".join(str(error).split())[:400]
    return None


def has_open_values(call):
    """Whether NumPy leaves memory uninitialised, or searches input that is not sorted."""
    args, kwargs = call.args, call.kwargs
    if isinstance(call.function, np.ufunc):
        return "where" in kwargs and "out" not in kwargs and len(args) <= call.function.nin
    if call.name == "pad":
        return "empty" in map(str, (*args[2:], kwargs.get("mode")))
    if call.name in SEARCHED and len(args) > SEARCHED[call.name] and "sorter" not in kwargs:
        return is_unsorted(args[SEARCHED[call.name]])
    if call.name in ("hfft", "irfft", "irfft2", "irfftn"):
        return isinstance(args[0], np.ndarray) and args[0].size == 0
    return call.name in UNINITIALISED


def is_unsorted(values):
    values = np.asarray(values)
    is_vector = values.ndim == 1 and values.dtype.kind in "biuf"
    return is_vector and not np.array_equal(values, np.sort(values), equal_nan=True)


def has_equal_but_distinct_dtype(call):
    """For an equal dtype that is another object, NumPy's tests accept the array or a view of it."""
    if call.function is not np.array or not call.args or not isinstance(call.args[0], np.ndarray):
        return False
    own, given = call.args[0].dtype, call.kwargs.get("dtype")
    return isinstance(given, np.dtype) and given == own and given is not own


def without_values(seen):
    """For a call whose values NumPy leaves open: the types and shapes remain."""
    return {
        path: value.dtype.type(0) if isinstance(value, np.generic) else blank(value)
        for path, value in seen.items()
    }


def blank(value):
    return np.zeros_like(value) if isinstance(value, np.ndarray) else value


def comparable(seen):
    """The oracle compares numbers: other arrays go by their text, and no type may give way."""
    table = {}
    for path, value in seen.items():
        if isinstance(value, np.integer):  # `longlong` and `int64` have equal dtypes: one type.
            value = value.astype(value.dtype.str)
        if not isinstance(value, Exception | None):
            table[f"the type of {path}"] = type(value).__name__
        is_numpy = isinstance(value, np.ndarray | np.generic)
        other = is_numpy and (value.dtype.kind not in "biufc" or value.dtype.char in "gG")
        table[path] = repr((value.dtype, np.asarray(value).tolist())) if other else value
    return table
