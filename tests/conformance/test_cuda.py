"""The core cases and the samples on CuPy arrays, with their gradients.

On the emulation, every module of kernels is also compiled by NVRTC for sm_90. It is slow, so
there the samples run only as kernels, and a part of the gradients is taken; a GPU runs everything.
"""

import pytest

from corpus import CORE, LOSSES, SAMPLES, natively
from device import assert_gradients_on_device, assert_same_on_device

CASES = [case for case in CORE if case.graph]
GRADIENTS = [case for case in CASES if case.grad]


def runs(on_gpu, **emulated):
    """Every case for each back end on a GPU, and those listed by back end on the emulation."""
    found = [("emulated", backend, case) for backend in emulated for case in emulated[backend]]
    found += [
        pytest.param("gpu", backend, case, marks=pytest.mark.gpu)
        for backend in emulated
        for case in on_gpu
    ]
    return pytest.mark.parametrize("cupy, backend, case", found, indirect=["cupy"], ids=str)


@runs(CASES + SAMPLES, native=natively(CASES + SAMPLES, 3), reference=CASES)
def test_a_case_does_on_a_device_what_numpy_does(cupy, backend, case):
    assert_same_on_device(cupy, case.function, *case.calls, backend=backend, exact=case.exact)


@runs(GRADIENTS + LOSSES, native=natively(GRADIENTS, 3), reference=GRADIENTS[1::3])
def test_gradients_on_a_device_are_those_on_the_host(cupy, backend, case):
    assert_gradients_on_device(cupy, case.function, *case.calls, argnums=case.grad, backend=backend)
