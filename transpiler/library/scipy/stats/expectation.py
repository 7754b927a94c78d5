"""`expect` of a continuous family: SciPy's three integrals, which meet at two quantiles."""

from typing import Any

import numpy as np
from scipy import integrate, stats

from tostatic.transpiler.registry import decomposition
from ...differentiation import detached
from ...intrinsics import surely
from ..installed import as_formula
from .standard import family_of, support_of
from .univariate import real

_TAIL = 0.05


@decomposition(stats.rv_continuous.expect)
def _expect(
    self: Any,
    func: Any = None,
    args: Any = (),
    loc: Any = 0,
    scale: Any = 1,
    lb: Any = None,
    ub: Any = None,
    conditional: Any = False,
    **kwds: Any,
) -> Any:
    family = family_of(self)
    support = as_formula(support_of, family, *[real(each) for each in args])
    if support is None or any(np.ndim(each) for each in (*args, loc, scale)):
        raise NotImplementedError

    def end(given: Any, standard: Any) -> Any:
        if given is not None:
            return given
        return standard if surely(np.isinf(standard)) else loc + standard * scale

    def integrand(x: Any) -> Any:
        return (x if func is None else func(x)) * family.pdf(x, *args, loc, scale)

    low, high = end(lb, support[1]), end(ub, support[2])
    below = family.cdf(low, *args, loc, scale)
    share = family.cdf(high, *args, loc, scale) - below
    shares = below + share * np.array([_TAIL, 1 - _TAIL])
    first, second = family.ppf(*detached((shares, *args, loc, scale)))
    total = np.float64(0)
    for start, stop in ((low, first), (first, second), (second, high)):
        total += integrate.quad(integrand, start, stop, **kwds)[0]
    return total / share if conditional else total
