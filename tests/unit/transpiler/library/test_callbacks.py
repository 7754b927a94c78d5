"""NumPy's functions that call a function of the user's."""

import numpy as np

from conformance.inputs import six
from tostatic import to_static


def test_a_vectorized_function_is_not_unrolled_over_several_short_axes():
    def clipped(x):
        return np.vectorize(lambda v: max(v, 0.0))(x[0] + np.zeros((9, 9, 9)))

    assert len(str(to_static(clipped).program(six())).splitlines()) < 100
