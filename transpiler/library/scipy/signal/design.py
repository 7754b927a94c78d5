"""Windows and filter designs. SciPy makes them, while recording if their arguments are fixed."""

from typing import Any

from scipy import signal

from tostatic.transpiler.registry import decomposition
from ...intrinsics import precomputed

_WINDOWS = """barthann bartlett blackman blackmanharris bohman boxcar cosine exponential flattop
    gaussian general_gaussian general_hamming get_window hamming hann kaiser lanczos nuttall parzen
    taylor triang tukey"""
_DESIGNS = "bessel butter cheby1 cheby2 ellip firwin iirfilter iirnotch iirpeak savgol_coeffs"


def design(*args: Any, function: Any, **kwargs: Any) -> Any:
    window = args[0] if function is signal.get_window and args else kwargs.get("window")
    name = window[0] if isinstance(window, tuple) else window
    may_warn = isinstance(name, str) and name.startswith("cheb")
    found = None if may_warn else precomputed(function, *args, **kwargs)
    if found is None:
        raise NotImplementedError
    return found


for _module, _names in ((signal.windows, _WINDOWS), (signal, _DESIGNS)):
    for _function in map(vars(_module).get, _names.split()):
        decomposition(_function, function=_function)(design)
