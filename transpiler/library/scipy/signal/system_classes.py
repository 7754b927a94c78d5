"""`lti`, `dlti`, `TransferFunction` and `StateSpace`.

SciPy's classes choose a subclass in `__new__`, so an object is recorded as one of the classes here.
"""

from typing import Any

from scipy import signal

from tostatic.transpiler.registry import decomposition
from ...arguments import Array
from ...numpy.polynomials import without_trailing_zeros
from ...python.containers import PolyfillClass, stands_in
from ...python.prelude import refuse
from .systems import NEGLIGIBLE, matrices, normalised


class _System(PolyfillClass):
    """`_parts` are two polynomials or four matrices."""

    def __init__(self, parts: tuple[Array, ...], dt: Any) -> None:
        object.__setattr__(self, "_parts", parts)
        object.__setattr__(self, "dt", dt)

    def __setattr__(self, name: str, value: Any) -> None:
        refuse(f"`{name}` of a linear system is set")

    def realised(self) -> Any:
        return self.real(*self._parts, **({} if self.dt is None else {"dt": self.dt}))


class _Continuous(_System):
    def step(self, X0: Any = None, T: Any = None) -> Any:
        return signal.step(self, X0, T)

    def impulse(self, X0: Any = None, T: Any = None) -> Any:
        return signal.impulse(self, X0, T)

    def output(self, U: Any, T: Any, X0: Any = None) -> Any:
        return signal.lsim(self, U, T, X0)

    def freqresp(self, w: Any = None) -> Any:
        return signal.freqresp(self, w)

    def bode(self, w: Any = None) -> Any:
        return signal.bode(self, w)

    def to_discrete(self, dt: Any, method: Any = "zoh", alpha: Any = None) -> Any:
        return signal.dlti(*signal.cont2discrete(self._parts, dt, method, alpha)[:-1], dt=dt)


class _Discrete(_System):
    def output(self, u: Any, t: Any, x0: Any = None) -> Any:
        return signal.dlsim(self, u, t, x0)


class _Quotient(_System):
    @property
    def num(self) -> Array:
        return without_trailing_zeros(self._parts[0].T[::-1], NEGLIGIBLE)[::-1].T

    den = property(lambda self: self._parts[1])


class _Matrices(_System):
    A = property(lambda self: self._parts[0])
    B = property(lambda self: self._parts[1])
    C = property(lambda self: self._parts[2])
    D = property(lambda self: self._parts[3])


class ContinuousQuotient(_Continuous, _Quotient):
    real = type(signal.lti(1, [1, 1]))


class DiscreteQuotient(_Discrete, _Quotient):
    real = type(signal.dlti(1, [1, 1]))


class ContinuousMatrices(_Continuous, _Matrices):
    real = type(signal.lti(1, 1, 1, 1))


class DiscreteMatrices(_Discrete, _Matrices):
    real = type(signal.dlti(1, 1, 1, 1))


def parts_of(system: Any) -> tuple[Array, ...]:
    """Of a real object. It runs on each call."""
    is_quotient = isinstance(system, signal.TransferFunction)
    return (system.num, system.den) if is_quotient else (system.A, system.B, system.C, system.D)


for _cls in (ContinuousQuotient, DiscreteQuotient, ContinuousMatrices, DiscreteMatrices):
    stands_in(_cls, _parts=parts_of, dt="_dt")


@decomposition(signal.TransferFunction, count=2)
@decomposition(signal.StateSpace, count=4)
def system_of(*parts: Any, dt: Any = None, count: int) -> Any:
    if len(parts) != count:
        raise NotImplementedError
    if count == 2:
        return (ContinuousQuotient if dt is None else DiscreteQuotient)(normalised(*parts), dt)
    return (ContinuousMatrices if dt is None else DiscreteMatrices)(matrices(*parts), dt)


@decomposition(signal.lti)
def lti(*parts: Any) -> Any:
    return system_of(*parts, count=2 if len(parts) == 2 else 4)


@decomposition(signal.dlti)
def dlti(*parts: Any, dt: Any = True) -> Any:
    if dt is None:
        raise NotImplementedError
    return system_of(*parts, dt=dt, count=2 if len(parts) == 2 else 4)
