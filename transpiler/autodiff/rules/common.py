"""Helpers for writing rules, which keep a zero derivative zero beside NaN and infinity."""

import inspect
from typing import Any

import numpy as np

from tostatic.transpiler.library.axes import in_c_order
from tostatic.transpiler.library.intrinsics import known
from tostatic.transpiler.library.numpy.products import is_fused
from ..core.context import ArgumentRules, NumPyCode, Rule
from .intrinsics import scale_alike, scaled_product


def scale(derivative: Any, slope: Any) -> Any:
    """The product, which is zero wherever `derivative` is."""
    shape = np.broadcast_shapes(np.shape(derivative), np.shape(slope))
    return scale_alike(np.broadcast_to(derivative, shape), np.broadcast_to(slope, shape))


def product(a: Any, b: Any) -> Any:
    """`a @ b` of matrices, in which a zero times NaN or infinity is zero."""
    dtype = np.result_type(a, b)
    a, b = a.astype(dtype, copy=False), b.astype(dtype, copy=False)
    if known(a.shape[-1]) == 1:  # An outer product, which fuses with what uses it.
        return scale(a, b)
    if is_fused(a, b):
        return in_c_order(np.sum(scale(a[..., None], b[..., None, :, :]), -2))
    return scaled_product(a, b)


def unless_idle(found: Any, g: Any, axes: Any = (-2, -1)) -> Any:
    """Replace what is not finite by zero, where the cotangent `g` is zero all along `axes`."""
    return np.where(np.isfinite(found) | np.any(g != 0, axes, keepdims=True), found, 0)


def elementwise(*slopes: NumPyCode) -> tuple[Rule, ...]:
    """The rules of a ufunc, from its slope by each argument: `slope(y, *arguments)`."""

    def rule(slope: NumPyCode) -> Rule:
        def push(t: Any, y: Any, *args: Any) -> Any:
            if len(args) != len(slopes):
                raise NotImplementedError
            return scale(t, np.broadcast_to(slope(y, *args), np.shape(y)))

        return Rule(push)

    return tuple(map(rule, slopes))


def implicit_rule(change: NumPyCode, solve: NumPyCode, solve_adjoint: NumPyCode) -> Rule:
    """The rule of a result `y` that solves an equation, by one argument. All are as a `push`.

    `change(t, ...)` is by how much that argument's tangent moves the right-hand side, net of the
    left. `solve(r, ...)` divides by the equation's slope in `y`, `solve_adjoint` by its adjoint.
    """

    def push(t: Any, y: Any, *args: Any) -> Any:
        return solve(change(t, y, *args), y, *args)

    return Rule(push, common=solve_adjoint, rest=change)


def with_signature(rules: Any, arguments: NumPyCode) -> ArgumentRules:
    """The rules of a call that is like another. `arguments` takes its arguments to the other's."""
    first = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in ("_d", "_y")]
    signature = inspect.Signature([*first, *inspect.signature(arguments).parameters.values()])
    made: dict[NumPyCode, NumPyCode] = {}  # Rules that share their `common` must go on doing so.

    def adapted(function: NumPyCode) -> NumPyCode:
        def call(derivative: Any, y: Any, *args: Any, **kwargs: Any) -> Any:
            return function(derivative, y, *arguments(*args, **kwargs))

        vars(call)["__signature__"] = signature
        return made.setdefault(function, call)

    def each(rule: Any) -> Any:
        if not isinstance(rule, Rule):
            return tuple(map(each, rule))
        fields = [name for name in ("push", "pull", "common", "rest") if getattr(rule, name)]
        changes: dict[str, Any] = {name: adapted(getattr(rule, name)) for name in fields}
        return rule._replace(**changes)

    return tuple(map(each, rules))
