"""The breadth of NumPy and of Python, as ordinary Python over the recorder's few primitives.

The recorder inlines this code as it does the user's, so all of it inherits fusion and gradients.
Dtypes, ranks and axes are constants here; sizes and Python numbers are run-time values.
`operator.index` turns such a value into a constant, behind a guard. A call whose arguments do not
bind, or that reaches `raise NotImplementedError`, is declined, and left to NumPy at run time.
"""
