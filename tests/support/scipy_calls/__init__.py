"""Tables of calls into SciPy: one module for each package, and one call to a line.

The free names of a call are the inputs of `numpy_calls.inputs`, in float64, and whatever its module
defines or imports. A module has any of these lists:

    SMOOTH        values, and the first and second derivatives by all of the float inputs at once
    FIRST_ORDER   values and first derivatives
    VALUES        values or errors alone

Each call must compile whole. A module may set `TOLERANCE`, for calls that are too noisy for finite
differences to reach 1e-5. A long table may set `RARITY`: its calls are sampled so many times less
often, though CI still checks all of their values.
"""

import collections
import functools
import importlib
import pkgutil

from numpy_calls import as_functions

ORDERS = {"SMOOTH": 2, "FIRST_ORDER": 1, "VALUES": 0}
Row = collections.namedtuple("Row", "table call order")


@functools.cache
def rows():
    tables = [
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    ]
    return [
        Row(table, call, order)
        for table in tables
        for name, order in ORDERS.items()
        for call in getattr(table, name, ())
    ]


def label(row):
    return f"{row.table.__name__.rpartition('.')[2]}: {row.call}"


def function_of(row, folder):
    names = {name: value for name, value in vars(row.table).items() if not name.startswith("__")}
    function = as_functions([row.call], folder)[row.call]
    function.__globals__.update(names)
    return function
