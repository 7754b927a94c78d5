"""Plans for the ufuncs of `scipy.special` that take long. `csrc/special_calls.h` has their C."""

from __future__ import annotations

import sys
from dataclasses import replace

import numpy as np

from tostatic.program.special import ignores_special_errors
from tostatic.program.types import DType
from ..routines import Builtin, InnerLoop
from .inner_loops import Plan

_FLOAT = np.dtype(float)
# Those that threads may share, by their work for one element, in additions.
_SHARED = {
    100: """beta betaln binom dawsn digamma ellipe ellipk ellipkm1 erf erfc erfcinv erfcx erfi
        erfinv exp1 expi fresnel gamma gammaln i0 i0e i1 i1e j0 j1 k0 k0e k1 k1e log_ndtr loggamma
        ndtr ndtri poch sici voigt_profile wofz y0 y1""",
    1000: """airy airye betainc betaincc betainccinv betaincinv chdtr chdtrc chdtri ellipeinc ellipj
        ellipkinc fdtr fdtrc gammainc gammaincc gammainccinv gammaincinv hankel1 hankel1e hankel2
        hankel2e hyp1f1 hyp2f1 iv ive jv jve kv kve owens_t pdtr pdtrc stdtr stdtrit struve
        wrightomega yv yve""",
}


def for_special(ufunc: np.ufunc, dtypes: tuple[DType, ...], plan: Plan, is_exact: bool) -> Plan:
    """A quicker form of the plain `plan` of a ufunc, if there is one."""
    special = sys.modules.get("scipy.special")
    rows = ((work, name) for work, names in _SHARED.items() for name in names.split())
    work, name = next((row for row in rows if getattr(special, row[1], None) is ufunc), (0, ""))
    if not work:
        return plan
    routines, loop = (*plan.routines, Builtin(ignores_special_errors)), "{0}"
    if name in ("kv", "kve") and set(dtypes) == {_FLOAT} and not is_exact:
        routines += tuple(InnerLoop(each, (_FLOAT, _FLOAT)) for each in (np.log, np.exp))
        loop, work = "{{ts_bessel_k, (ts_routine[]){{{0}, {2}, {3}}}}}", 100
        plan = replace(plan, lengths={"scaling": "1" if name == "kve" else "2"})
    both = "(ts_routine){{NULL, (ts_routine[]){{" + loop + ", {1}}}}}"
    return replace(plan, routines=routines, loop=both, work=str(work), apply="ts_apply_special")
