"""The functions that a saved program may name. None opens a file or evaluates text."""

from __future__ import annotations

import builtins
import importlib
import string
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np

from .. import recipes
from ..eigenpairs import complex_eig, complex_eigvals
from ..errors import SpeculationFailed
from ..scaled_matmul import scaled_matmul
from .archive import FileFormatError, expect

_TRANSFORMS = "fft ifft fft2 ifft2 fftn ifftn rfft irfft rfft2 irfft2 rfftn irfftn hfft ihfft"

# Besides these, each module's ufuncs are allowed.
_MODULES = {
    "numpy": """all allclose angle any append argmax argmin argpartition argsort argwhere around
        array array_equal array_split average bartlett bincount blackman clip column_stack compress
        concatenate convolve copy corrcoef correlate count_nonzero cov cross cumprod cumsum delete
        diag diff digitize dot einsum extract flatnonzero geomspace gradient hamming hanning
        histogram histogram2d histogram_bin_edges histogramdd hstack i0 inner insert interp
        intersect1d isclose isin kaiser kron lexsort linspace logspace max mean median min
        nan_to_num nanargmax nanargmin nancumprod nancumsum nanmax nanmean nanmedian nanmin
        nanpercentile nanprod nanquantile nanstd nansum nanvar outer packbits pad partition
        percentile poly polyder polyfit polyint polymul polyval prod ptp quantile
        ravel_multi_index repeat resize roll roots round searchsorted select setdiff1d setxor1d
        sinc sort sort_complex stack std sum take take_along_axis tensordot tile trace trapezoid
        tril tril_indices trim_zeros triu triu_indices union1d unique unique_all unique_counts
        unique_inverse unique_values unpackbits unravel_index unwrap vander var vdot vstack
        where put put_along_axis""",
    "numpy.linalg": """cholesky cond det eig eigh eigvals eigvalsh inv lstsq matrix_norm
        matrix_power matrix_rank multi_dot norm pinv qr slogdet solve svd svdvals tensorinv
        tensorsolve vector_norm cross matmul outer tensordot trace vecdot LinAlgError""",
    "numpy.fft": f"{_TRANSFORMS} fftfreq rfftfreq fftshift ifftshift",
    "numpy.exceptions": "AxisError",
    "scipy.special": "logsumexp softmax log_softmax comb factorial sinc polygamma zeta",
    "scipy.linalg": """cho_factor cho_solve cho_solve_banded cholesky cholesky_banded det eig
        eigh eigh_tridiagonal eigvals eigvalsh expm expm_frechet inv logm lstsq lu
        lu_factor norm null_space pinv pinvh polar qr solve solve_banded solve_continuous_are
        solve_continuous_lyapunov solve_discrete_are solve_discrete_lyapunov solve_sylvester
        solve_toeplitz solve_triangular solveh_banded sqrtm svd svdvals toeplitz""",
    "scipy.fft": f"{_TRANSFORMS} dct idct dctn idctn dst idst dstn idstn",
    "scipy.ndimage": """convolve convolve1d correlate correlate1d gaussian_filter gaussian_filter1d
        laplace sobel uniform_filter uniform_filter1d""",
    "math": """acos acosh asin asinh atan atan2 atanh cbrt ceil comb copysign cos cosh degrees dist
        erf erfc exp exp2 expm1 fabs factorial floor fmod frexp fsum gamma gcd hypot isclose isqrt
        lcm ldexp lgamma log log10 log1p log2 modf nextafter perm pow prod radians remainder sin
        sinh sqrt tan tanh trunc ulp""",
    "cmath": """acos acosh asin asinh atan atanh cos cosh exp isclose log log10 phase polar rect
        sin sinh sqrt tan tanh""",
    "operator": "add sub mul truediv floordiv mod pow lshift rshift",
    "builtins": "bool complex divmod float format int list pow print range repr round slice str",
}
_METHODS = """all any argmax argmin argpartition argsort clip compress conj cumprod cumsum dot max
    mean min nonzero partition prod repeat round searchsorted sort std sum take trace var"""
UFUNC_METHODS = (np.ufunc.reduce, np.ufunc.accumulate, np.ufunc.reduceat)


class _PlainFormatter(string.Formatter):
    def get_field(self, field_name: str, args: Any, kwargs: Any) -> Any:
        if "." in field_name or "[" in field_name:
            raise ValueError(f"a saved program may not format the field `{field_name}`")
        return super().get_field(field_name, args, kwargs)


def _format(text: str, /, *args: Any, **kwargs: Any) -> str:
    """`str.format`, which cannot reach into its arguments."""
    return _PlainFormatter().format(text, *args, **kwargs)


def _method(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if not allows_method(name):
        raise ValueError(f"a saved program may not call the method `{name}`")
    return recipes.call_method(owner, name, *args, **kwargs)


_HELPERS: dict[str, Callable[..., Any]] = {
    "tuple": recipes.make_tuple,
    "list": recipes.make_list,
    "join": recipes.join_text,
    "apply": recipes.call_with,
    "error_of": recipes.error_of,
    "store": recipes.store_in,
    "surprise": SpeculationFailed,
    "scaled_matmul": scaled_matmul,
    "complex_eig": complex_eig,
    "complex_eigvals": complex_eigvals,
    "format": _format,
    "method": _method,
    **{f"ufunc.{method.__name__}": method for method in UFUNC_METHODS},
    **{f"str.{n}": getattr(str, n) for n in ("join", "rjust", "ljust", "center", "strip")},
}
_RESTRICTED = {str.format: "format", recipes.call_method: "method"}


@cache
def _members(module: str) -> dict[str, Any]:
    found, listed = vars(importlib.import_module(module)), _MODULES[module].split()
    return {
        name: member
        for name, member in found.items()
        if name in listed
        or (isinstance(member, np.ufunc) and not name.startswith("_"))
        or (found is vars(builtins) and isinstance(member, type) and issubclass(member, Exception))
    }


def _candidates() -> Iterator[tuple[str, Any]]:
    yield from _HELPERS.items()
    yield from ((name, function) for function, name in _RESTRICTED.items())
    for module in _MODULES:
        if module in sys.modules:
            yield from ((f"{module}.{name}", each) for name, each in _members(module).items())


def name_of(function: Any) -> str | None:
    """The name that a file has for a function; None if it may not be named."""
    names = [name for name, candidate in _candidates() if candidate is function]
    own = [name for name in names if name.endswith(f".{getattr(function, '__name__', '')}")]
    return next(iter(own or names), None)


def function_named(name: str) -> Any:
    if name in _HELPERS:
        return _HELPERS[name]
    module, _, member = name.rpartition(".")
    try:
        members = _members(module) if module in _MODULES else {}
    except ImportError:
        raise FileFormatError(f"it calls a function of {module}; install SciPy") from None
    expect(member in members, f"it calls {name!r:.80}, which is not an allowed function")
    return members[member]


def allows_method(name: Any) -> bool:
    return name in _METHODS.split()
