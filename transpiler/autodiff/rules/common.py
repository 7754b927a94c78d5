"""What the derivatives of host calls are written with. They are recorded like any user's code."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tostatic.program.types import Array, Scalar
from tostatic.transpiler.library.intrinsics import counted
from tostatic.transpiler.record import current, primitive, ufuncs
from tostatic.transpiler.record.symbols import numeric
from ..core.marks import Slope, copy_spec


class Rule(NamedTuple):
    """The derivative of a host call by one argument.

    `push` takes the tangent `t` of that argument, and `pull` the cotangent `g` of the result; then
    come the result `y` and the arguments of the call. They give, and `g` holds, only what is
    inexact. Without a `pull`, reverse mode transposes `push`, which must be linear in form.
    Either way it first takes `g` through `admit(g, y)`, if there is one.
    """

    push: Callable[..., Any]
    pull: Callable[..., Any] | None = None
    admit: Callable[..., Any] | None = None


Rules: TypeAlias = dict[Any, tuple[Rule, ...] | Callable[..., Any]]
"""By function: a rule for each of its leading arguments, or an equivalent to differentiate instead.

Either declines a call by its signature, or by raising `NotImplementedError`.
"""


def scale(derivative: Any, slope: Any) -> Any:
    """For rules: the product, which is zero wherever `derivative` is."""
    shape = np.broadcast_shapes(np.shape(derivative), np.shape(slope))
    return _scale(np.broadcast_to(derivative, shape), np.broadcast_to(slope, shape))


@primitive()
def _scale(derivative: Any, slope: Any) -> Any:
    dtype = np.result_type(derivative.dtype, 1j if slope.dtype.kind == "c" else 1.0)
    operands = [ufuncs.operand_as(each, dtype) for each in (derivative, slope)]
    return numeric(ufuncs.apply("scale", dtype, *operands))


def product(a: Any, b: Any) -> Any:
    """For rules: `a @ b` of matrices, in which a zero times NaN or infinity is zero.

    Such a factor spoils a whole row or column, so a look at the first of each rules it out.
    """
    found = a @ b
    finite = np.all(np.isfinite(found[..., :1, :])) & np.all(np.isfinite(found[..., :1]))
    if not finite and np.any(np.isnan(found)):
        for row in counted(0, found.shape[-2]):
            found[..., row, :] = np.sum(scale(a[..., row, :, None].astype(found.dtype), b), -2)
    return found


def unless_idle(found: Any, g: Any, axes: Any = (-2, -1)) -> Any:
    """For rules: zero in the place of NaN, where all of the cotangent `g` along `axes` is zero."""
    return np.where(np.isfinite(found) | np.any(g != 0, axes, keepdims=True), found, 0)


@primitive()
def named_slope(name: str, *args: Any) -> Any:
    """For rules: one of `SLOPES`, of arguments that have one shape."""
    operands = [ufuncs.operand_as(each, args[0].dtype) for each in args]
    type_ = copy_spec(operands[0]).type
    assert isinstance(type_, Scalar | Array)
    return numeric(current().one(Slope(name, type_), *operands))


def elementwise(*slopes: Callable[..., Any]) -> tuple[Rule, ...]:
    """The rules of a ufunc, from its slope by each argument: `slope(y, *arguments)`."""

    def rule(slope: Callable[..., Any]) -> Rule:
        def push(t: Any, y: Any, *args: Any) -> Any:
            if len(args) != len(slopes):
                raise NotImplementedError
            return scale(t, np.broadcast_to(slope(y, *args), np.shape(y)))

        return Rule(push)

    return tuple(map(rule, slopes))
