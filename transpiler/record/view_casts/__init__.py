"""View casts: arrays that a program holds as plain ones, and Python sees as another dtype or class.

objects          the way from such an array to its plain view and back, at run time
base             what all of them share
encoded          what the arrays of all other dtypes share
date_units       conversions between the units of dates
dates            `datetime64` and `timedelta64`, as int64
record_layout    a record as a row of words, and the views of its fields
records          structured arrays and their rows
functions        NumPy's functions of these arrays
subclasses       arrays of a user's subclass of `ndarray`
lineage          NumPy's functions of those
calls            which calls those take over
    recarrays        the functions that make a `recarray`
"""

from . import recarrays  # noqa: F401 (it fills the registry)
