"""The derivatives of a solve with sparse factors. Each costs one more solve with them."""

from typing import Any

import numpy as np

from tostatic.transpiler.library.arguments import Array
from tostatic.transpiler.library.intrinsics import take_inside
from tostatic.transpiler.library.scipy.sparse.direct import solved
from tostatic.transpiler.library.scipy.sparse.host import factors
from tostatic.transpiler.library.scipy.sparse.host.patterns import HEADER
from tostatic.transpiler.library.scipy.sparse.planning import conjugate, scattered
from ...core.context import Rule, Rules
from ..common import scale


def _places(pattern: Array, slots: Any, transposes: bool) -> tuple[Array, Array]:
    rows, columns = [pattern[HEADER + k * slots :][:slots].reshape(slots) for k in (0, 1)]
    return (columns, rows) if transposes else (rows, columns)


def _push_matrix(t: Array, y: Array, data: Array, b: Array, *how: Any) -> Array:
    rows, columns = _places(how[0], len(t), how[-1])
    terms = scale(t if y.ndim == 1 else t[:, None], take_inside(y, columns))
    return solved(data, -scattered(len(y), rows, terms), *how)


def _push_side(t: Array, y: Array, data: Array, b: Array, *how: Any) -> Array:
    return solved(data, t, *how)


def _solve_adjoint(g: Array, y: Array, data: Array, b: Array, *how: Any) -> Array:
    pattern, options, ticket, transposes = how
    return conjugate(solved(data, conjugate(g), pattern, options, ticket, not transposes))


def _pull_matrix(g: Array, y: Array, data: Array, b: Array, *how: Any) -> Array:
    rows, columns = _places(how[0], len(data), how[-1])
    terms = scale(take_inside(g, rows), conjugate(take_inside(y, columns)))
    return -(terms if y.ndim == 1 else np.sum(terms, 1))


def _pull_side(g: Array, y: Array, data: Array, b: Array, *how: Any) -> Array:
    return g


RULES: dict[object, Rules] = {
    factors.solve: (
        Rule(_push_matrix, _pull_matrix, common=_solve_adjoint),
        Rule(_push_side, _pull_side, common=_solve_adjoint),
    )
}
