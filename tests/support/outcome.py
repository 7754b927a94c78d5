"""A light comparison of one call, for tests that make very many."""

import warnings

import numpy as np

from oracle import assert_equal

LAYOUTS = ("c", "fortran", "strided", "reversed", "rolled", "padded")


def laid_out(array, layout):
    """The same values in new memory. Gaps between elements belong to the result's `base`."""
    if not array.ndim or layout == "c":
        return array.copy()
    if layout == "fortran":
        return array.copy("F")
    if layout == "rolled":
        return np.moveaxis(np.moveaxis(array, 0, -1).copy(), -1, 0)
    step = {"strided": 2, "reversed": -1, "padded": 1}[layout]
    base = np.ones([n * abs(step) + 2 for n in array.shape], array.dtype)
    view = base[(slice(1, -1),) * array.ndim][(slice(None, None, step),) * array.ndim]
    view[...] = array
    return view


def outcome(function, args):
    """The error or the results, the memory behind the arguments, and what is a view of what."""
    try:
        with warnings.catch_warnings(action="ignore"):
            result = function(*args)
        seen = {"raised": None}
    except Exception as error:
        result, seen = (), {"raised": error}
    given = {f"args[{k}]": arg for k, arg in enumerate(args) if isinstance(arg, np.ndarray)}
    for name, array in given.items():
        seen[name] = array if array.base is None else array.base
    for k, item in enumerate(result if isinstance(result, tuple) else (result,)):
        seen[f"result[{k}]"] = item
        if isinstance(item, np.ndarray):
            shared = [name for name, array in given.items() if np.shares_memory(item, array)]
            seen[f"result[{k}] is a view of"] = str(shared)
            seen[f"result[{k}] is writeable"] = item.flags.writeable
    return seen


def assert_same_outcome(got, expected, exact=True):
    try:
        assert_equal(got, expected, exact)
    except Exception as error:
        raise AssertionError(f"NumPy raised {expected['raised']!r}; we raised {error!r}") from error
