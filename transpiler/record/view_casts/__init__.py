"""View casts: arrays that a program holds as plain ones, and Python sees as another dtype or class.

Each module imports only those before it:

    base             what all view casts share
    encoded          what the arrays of all other dtypes share
    date_units       conversions between the units of dates
    dates            `datetime64` and `timedelta64`, as int64
    record_layout    a record as a row of words, and the views of its fields
    records          structured arrays and their rows
    functions        NumPy's functions that make such arrays, or move their elements
    date_functions   those that look at the values of dates
    subclasses       arrays of a user's subclass of `ndarray`
    lineage          NumPy's functions of those
    calls            which calls all these take over
    recarrays        the functions that make a `recarray`
"""

from . import date_functions, recarrays  # noqa: F401 (they fill the registries)
