"""The derivatives of sparse solves and products. A solve's cost one more with the same factors."""

from typing import Any

import numpy as np

from tostatic.transpiler.library.arguments import Array
from tostatic.transpiler.library.declared import Result, declared_call
from tostatic.transpiler.library.intrinsics import take_inside
from tostatic.transpiler.library.scipy.sparse.direct import solved
from tostatic.transpiler.library.scipy.sparse.host import factors, pivots, products
from tostatic.transpiler.library.scipy.sparse.host.patterns import HEADER
from tostatic.transpiler.library.scipy.sparse.planning import conjugate, scattered
from tostatic.transpiler.library.scipy.sparse.products import compressed_product, compressed_sample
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


def _push_values(t: Array, y: Array, data: Array, x: Array, *how: Any) -> Array:
    return compressed_product(t, x, *how[:-1], True)


def _pull_values(g: Array, y: Array, data: Array, x: Array, *how: Any) -> Array:
    indices, starts, _, by_rows, _ = how
    major, minor = (g, conjugate(x)) if by_rows else (conjugate(x), g)
    return compressed_sample(major, minor, indices, starts)


def _push_operand(t: Array, y: Array, data: Array, x: Array, *how: Any) -> Array:
    return compressed_product(data, t, *how[:-1], True)


def _pull_operand(g: Array, y: Array, data: Array, x: Array, *how: Any) -> Array:
    indices, starts, _, by_rows, _ = how
    return conjugate(
        compressed_product(data, conjugate(g), indices, starts, len(x), not by_rows, True)
    )


def _push_major(t: Array, y: Array, major: Array, minor: Array, *index: Array) -> Array:
    return compressed_sample(t, minor, *index)


def _pull_major(g: Array, y: Array, major: Array, minor: Array, *index: Array) -> Array:
    return compressed_product(g, conjugate(minor), index[0], index[1], len(major), True, True)


def _push_minor(t: Array, y: Array, major: Array, minor: Array, *index: Array) -> Array:
    return compressed_sample(major, t, *index)


def _pull_minor(g: Array, y: Array, major: Array, minor: Array, *index: Array) -> Array:
    return compressed_product(g, conjugate(major), index[0], index[1], len(minor), False, True)


def _push_pivots(t: Array, y: Array, data: Array, *how: Any) -> Array:
    return y * declared_call((Result(y.dtype, y.shape),), pivots.relative_changes, t, data, *how)[0]


def _pull_pivots(g: Array, y: Array, data: Array, *how: Any) -> Array:
    like, weights = Result(data.dtype, data.shape), conjugate(g) * y
    return conjugate(declared_call((like,), pivots.weighted_slopes, weights, data, *how)[0])


RULES: dict[object, Rules] = {
    factors.solve: (
        Rule(_push_matrix, _pull_matrix, common=_solve_adjoint),
        Rule(_push_side, _pull_side, common=_solve_adjoint),
    ),
    pivots.pivots: (Rule(_push_pivots, _pull_pivots),),
    products.product: (Rule(_push_values, _pull_values), Rule(_push_operand, _pull_operand)),
    products.sample: (Rule(_push_major, _pull_major), Rule(_push_minor, _pull_minor)),
}
