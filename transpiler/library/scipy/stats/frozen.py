"""Frozen distributions, such as `stats.norm(1, 2)`. Each method hands on to the family's.

One that is made in the function is a `Frozen`. One from outside is read as it is.
"""

from typing import Any

import numpy as np
from scipy import stats

from tostatic.transpiler.registry import polyfill
from ...python.containers import PolyfillClass
from .draws import generator_for
from .standard import FAMILIES, family_of, is_discrete
from .univariate import AT_POINTS, bound

_OF_PARAMETERS = ("mean", "var", "std", "median", "entropy", "support")
_NAMES = {"pmf": "k", "logpmf": "k", "ppf": "q", "isf": "q"}  # Of the others, `x`.
_NAMES |= {"interval": "confidence", "moment": "order"}


class Frozen(PolyfillClass):
    def __init__(self, family: Any, args: tuple[Any, ...], kwds: dict[str, Any]) -> None:
        self._family, self.args, self.kwds = family, args, kwds

    def realised(self) -> Any:
        return self._family(*self.args, **self.kwds)


class FrozenContinuous(Frozen):
    real = type(stats.norm())


class FrozenDiscrete(Frozen):
    real = type(stats.poisson(1))


def _freeze(*args: Any, family: Any, **kwds: Any) -> Frozen:
    bound(family, args, kwds)
    return (FrozenDiscrete if is_discrete(family) else FrozenContinuous)(family, args, kwds)


@polyfill(stats.rv_continuous.freeze)
def _freeze_by_method(self: Any, /, *args: Any, **kwds: Any) -> Frozen:
    return _freeze(*args, family=family_of(self), **kwds)


def _is_ours(frozen: Any) -> bool:
    return frozen.__class__ in (FrozenContinuous, FrozenDiscrete)


def _family(frozen: Any) -> Any:
    return frozen._family if _is_ours(frozen) else family_of(frozen.dist)


def _of_parameters(self: Any, *, method: str) -> Any:
    return getattr(_family(self), method)(*self.args, **self.kwds)


def _at_points(self: Any, /, *args: Any, method: str, parameter: str, **named: Any) -> Any:
    """The one argument may come by its name."""
    given = (*args, *named.values())
    if len(given) != 1 or any(name != parameter for name in named):
        raise NotImplementedError
    return getattr(_family(self), method)(*given, *self.args, **self.kwds)


def _stats(self: Any, moments: Any = "mv") -> Any:
    return _family(self).stats(*self.args, moments=moments, **self.kwds)


def _expect(
    self: Any,
    func: Any = None,
    lb: Any = None,
    ub: Any = None,
    conditional: Any = False,
    **kwds: Any,
) -> Any:
    family = _family(self)
    if is_discrete(family):
        raise NotImplementedError
    return family.expect(func, *bound(family, self.args, self.kwds), lb, ub, conditional, **kwds)


def _rvs(self: Any, size: Any = None, random_state: Any = None) -> Any:
    if random_state is None:
        random_state = np.random if _is_ours(self) else generator_for(self.dist, None)
    return _family(self).rvs(*self.args, size=size, random_state=random_state, **self.kwds)


def _add_method(name: str, meaning: Any, **fixed: str) -> None:
    """Our classes get SciPy's own function, so that a method can be handed to Python."""
    for cls in (FrozenContinuous, FrozenDiscrete):
        if hasattr(cls.real, name):
            setattr(cls, name, getattr(cls.real, name))
            polyfill(getattr(cls, name), **fixed)(meaning)


for _name in (*AT_POINTS, "interval", "moment"):
    _add_method(_name, _at_points, method=_name, parameter=_NAMES.get(_name, "x"))
for _name in _OF_PARAMETERS:
    _add_method(_name, _of_parameters, method=_name)
_add_method("stats", _stats)
_add_method("expect", _expect)
_add_method("rvs", _rvs)

for _each in FAMILIES:
    polyfill(_each, family=_each)(_freeze)
