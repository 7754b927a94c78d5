"""The objects that `solve_ivp` returns. Python gets SciPy's own."""

from typing import Any

import numpy as np
from scipy import integrate

from ....arguments import Array
from ....differentiation import detached, with_derivatives
from ....intrinsics import assume
from ....python.containers import PolyfillClass
from ... import ode_calls
from ...optimize.results import Result
from .pieces import Piecewise, values_at


def sampled(value: Array, model: Piecewise | None, times: Array) -> Array:
    """The solver's states at these times, with the model's derivatives."""
    return value if model is None else with_derivatives(value, values_at(model, times))


class Solution(PolyfillClass):
    real = integrate.OdeSolution

    def __init__(self, name: str, ts: Array, pieces: Piecewise, model: Piecewise | None) -> None:
        self._name, self._pieces, self._model = name, pieces, model
        self.ts, self.n_segments, self.ascending = ts, len(ts) - 1, bool(ts[-1] >= ts[0])
        self.t_min, self.t_max = (ts[0], ts[-1]) if self.ascending else (ts[-1], ts[0])

    def realised(self) -> Any:
        return ode_calls.solution(self._name, self.ts, *self._pieces[-3:])

    def __call__(self, t: Any) -> Array:
        if np.ndim(t) > 1 or np.iscomplexobj(t):
            raise NotImplementedError
        times = np.atleast_1d(np.asarray(t, float))
        if len(times) == 0:
            raise ValueError("need at least one array to concatenate")
        prefers_later = self._name in ode_calls.MULTISTEP
        value = values_at(
            self._pieces, times if self._model is None else detached(times), prefers_later
        )
        found = sampled(value, self._model, times)
        return found.T if np.ndim(t) else found[0]


class OdeResult(Result):
    """If no time of `t_eval` was reached, SciPy's `t` and `y` are lists and not arrays."""

    real = ode_calls.OdeResult

    def realised(self) -> Any:
        fields = dict(vars(self))
        t, y = fields.pop("_t"), fields.pop("_y")
        return self.real({"t": t if len(t) else [], "y": y if len(t) else []} | fields)

    def __getattr__(self, name: str) -> Any:
        if name not in ("t", "y"):
            return super().__getattr__(name)
        assume(len(self._t) > 0, "`solve_ivp` has reached no time of `t_eval`")
        return self._t if name == "t" else self._y
