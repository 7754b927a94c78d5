"""The conformance cases and the samples on CuPy arrays, with their gradients.

On the stand-in, every module of kernels is also compiled by NVRTC for sm_90.
"""

import pytest

from corpus import CONFORMANCE, LOSSES, SAMPLES
from device import assert_gradients_on_device, assert_same_on_device

WHOLE = [case for case in CONFORMANCE + SAMPLES if case.graph]


@pytest.mark.parametrize("case", WHOLE, ids=str)
def test_a_case_does_on_a_device_what_numpy_does(cupy, case, backend):
    assert_same_on_device(cupy, case.function, *case.calls, backend=backend, exact=case.exact)


@pytest.mark.parametrize("case", [case for case in WHOLE + LOSSES if case.grad], ids=str)
def test_gradients_on_a_device_are_those_on_the_host(cupy, case, backend):
    assert_gradients_on_device(cupy, case.function, *case.calls, argnums=case.grad, backend=backend)
