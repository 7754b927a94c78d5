"""A NumPy whose private names or binary interface have changed still gives the right result."""

import numpy as np
import pytest

from native_builds import energy
from tostatic import FallbackWarning, to_static


@pytest.mark.parametrize("hidden", ["umath._extobj_contextvar", "_multiarray_umath._ARRAY_API"])
def test_numpy_may_drop_a_private_name(hidden, python):
    script = f"""
        import warnings, numpy as np, numpy.fft, numpy.random
        del np._core.{hidden}
        import tostatic

        inverse = tostatic.to_static(lambda x: 1 / x)
        with warnings.catch_warnings(record=True) as caught:
            print(inverse(np.zeros(1)), inverse.stats.fallbacks, len(caught))
            try:
                with np.errstate(divide="raise"):
                    inverse(np.zeros(1))
            except FloatingPointError:
                print("raised")
    """
    warnings = int("API" in hidden)
    assert python(script).communicate(timeout=120)[0] == f"[inf] 0 {warnings}\nraised\n"


def test_an_unknown_binary_interface_of_numpy_is_not_used(monkeypatch):
    monkeypatch.setattr("tostatic.runtime.cpu.support._NUMPY_ABI", 0)
    with pytest.warns(FallbackWarning, match="C interface of NumPy"):
        assert to_static(energy)(np.zeros(9))[0] == 9
