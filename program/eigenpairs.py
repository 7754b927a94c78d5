"""Eigenproblems whose results are always complex, so that their dtype does not depend on the data.

Programs call these by name, as they do NumPy's own functions.
"""

from typing import Any

import numpy as np


def as_complex(a: Any) -> Any:
    return a.astype(np.result_type(a, 1j), copy=False)


def complex_eigvals(a: Any) -> Any:
    return as_complex(np.linalg.eigvals(a))


def complex_eig(a: Any) -> Any:
    return tuple(map(as_complex, np.linalg.eig(a)))
