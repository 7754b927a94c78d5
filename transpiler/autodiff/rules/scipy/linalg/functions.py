"""The derivatives of functions of matrices, and of the equations whose unknown is a matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

from tostatic.transpiler.library.arguments import Array
from tostatic.transpiler.library.intrinsics import pinned
from ....core.context import NumPyCode, Rule, Rules
from ...common import implicit_rule, product, unless_idle, with_signature
from ...matrix_rules import conjugate_transpose as _h
from .systems import side_rule


def _square(y: Array, a: Array) -> Array:
    """A result, with lengths that the recorder knows to be those of the matrix `a`."""
    if a.ndim < 2:
        raise NotImplementedError
    return y.reshape(a.shape)


def _on_finite(function: NumPyCode, *matrices: Array, **options: Any) -> Array:
    """Call a function that is linear in its last matrix, and refuses those that are not finite.

    The result is NaN for them, unless that last one is zero.
    """
    dtype, finite = np.result_type(*matrices), [np.isfinite(m) for m in matrices]
    sound = np.all(finite[0], (-2, -1), keepdims=True)
    for each in finite[1:]:
        sound = sound & np.all(each, (-2, -1), keepdims=True)
    cleaned = [np.where(good, m, 0).astype(dtype) for m, good in zip(matrices, finite)]
    found = function(*cleaned, **options)
    return unless_idle(found * np.where(sound, 1, np.nan).astype(found.real.dtype), matrices[-1])


def _frechet(a: Array, direction: Array) -> Array:
    """The derivative of the exponential at `a`."""
    return _on_finite(linalg.expm_frechet, a, direction, compute_expm=False)


def _doubled(a: Array, corner: Array) -> Array:
    """A function of this block matrix has the derivative at `a` along `corner` in its corner."""
    n = a.shape[-1]
    blocks = np.zeros((*a.shape[:-2], 2 * n, 2 * n), np.result_type(a, corner))
    blocks[..., :n, :n] = blocks[..., n:, n:] = a
    blocks[..., :n, n:] = corner
    return blocks


def _frechet_arguments(
    A: Array, E: Array, method: Any = None, compute_expm: Any = True, check_finite: Any = True
) -> Any:
    if pinned(compute_expm):
        raise NotImplementedError
    return A, _square(E, A)


def _second_frechet(t: Array, a: Array, direction: Array) -> Array:
    """The size of `direction` must not add to the work, so a power of two scales it."""
    size = np.max(np.abs(direction), (-2, -1), keepdims=True, initial=0)
    unit, n = 2.0 ** np.floor(np.log2(np.where(size > 0, size, 1))), a.shape[-1]
    found = _frechet(_doubled(a, direction / unit), _doubled(t, np.zeros_like(t)))
    return found[..., :n, n:] * unit


_FRECHET = (
    Rule(lambda t, y, a, e: _second_frechet(t, a, e)),
    Rule(lambda t, y, a, e: _frechet(a, t), lambda g, y, a, e: _frechet(_h(a), _square(g, a))),
)


def sylvester(a: Array, b: Array, q: Array) -> Array:
    """The `x` for which `a @ x + x @ b` is `q`."""
    if q.ndim != 2:
        raise NotImplementedError
    return _on_finite(linalg.solve_sylvester, a, b, q)


def _solve_sylvester(r: Array, y: Array, a: Array, b: Array, q: Array) -> Array:
    return sylvester(a, b, r)


def _sylvester_adjoint(g: Array, y: Array, a: Array, b: Array, q: Array) -> Array:
    return sylvester(_h(a), _h(b), g)


_SYLVESTER = (
    implicit_rule(lambda t, y, *_: -product(t, y), _solve_sylvester, _sylvester_adjoint),
    implicit_rule(lambda t, y, *_: -product(y, t), _solve_sylvester, _sylvester_adjoint),
    side_rule(_solve_sylvester, _sylvester_adjoint),
)


def _lyapunov_rules(function: NumPyCode, change: NumPyCode) -> Rules:
    """The adjoint of either of Lyapunov's equations is that for the adjoint of `a`."""

    def solve(r: Array, y: Array, a: Array) -> Array:
        return _on_finite(function, a, r)

    def solve_adjoint(g: Array, y: Array, a: Array) -> Array:
        return solve(g, y, _h(a))

    rules = implicit_rule(change, solve, solve_adjoint), side_rule(solve, solve_adjoint)
    return with_signature(rules, lambda a, q, method=None: (_square(a, q),))


def _push_sqrtm(t: Array, y: Array, A: Array) -> Array:
    return sylvester(_square(y, A), _square(y, A), t)


def _even(A: Array) -> Array:
    return (linalg.expm(A) + linalg.expm(-A)) / 2


def _odd(A: Array) -> Array:
    return (linalg.expm(A) - linalg.expm(-A)) / 2


RULES: dict[Callable[..., Any], Rules] = {
    linalg.expm: (
        Rule(
            lambda t, y, A: _frechet(A, _square(t, A)),
            lambda g, y, A: _frechet(_h(A), _square(g, A)),
        ),
    ),
    linalg.expm_frechet: with_signature(_FRECHET, _frechet_arguments),
    linalg.solve_sylvester: with_signature(_SYLVESTER, lambda a, b, q: (a, b, q)),
    linalg.solve_continuous_lyapunov: _lyapunov_rules(
        linalg.solve_continuous_lyapunov, lambda t, y, a: -product(t, y) - product(y, _h(t))
    ),
    linalg.solve_discrete_lyapunov: _lyapunov_rules(
        linalg.solve_discrete_lyapunov,
        lambda t, y, a: product(t, y @ _h(a)) + product(a @ y, _h(t)),
    ),
    linalg.sqrtm: (Rule(_push_sqrtm),),
    linalg.cosm: lambda A: _even(1j * A),
    linalg.sinm: lambda A: -1j * _odd(1j * A),
    linalg.coshm: _even,
    linalg.sinhm: _odd,
}
