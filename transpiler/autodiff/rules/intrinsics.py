"""What rules need that NumPy cannot express. No other module of `rules/` imports the recorder."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.scaled_matmul import scaled_matmul
from tostatic.program.types import Array, Scalar
from tostatic.transpiler.record import current
from tostatic.transpiler.record.core.errors import Declined
from tostatic.transpiler.record.foreign.host_calls import call_pure
from tostatic.transpiler.record.numpy import arrays, views
from tostatic.transpiler.record.values.array import SymArray, numeric
from tostatic.transpiler.record.values.dispatch import inline
from tostatic.transpiler.registry import MEANINGS, Role, primitive
from ..core.context import NumPyCode
from ..core.marks import Slope, copy_spec


@primitive()
def scale_alike(derivative: Any, slope: Any) -> Any:
    """The elementwise function `scale`, of arguments that have one shape."""
    dtype = np.result_type(derivative.dtype, 1j if slope.dtype.kind == "c" else 1.0)
    operands = [arrays.operand_as(each, dtype) for each in (derivative, slope)]
    return numeric(arrays.elementwise("scale", dtype, *operands))


@primitive()
def transposed(a: SymArray) -> SymArray:
    """`a.mT`, which rules use so often that it pays to skip the recording of its decomposition."""
    return SymArray(views.arranged(a.operand, (*range(a.ndim - 2), a.ndim - 1, a.ndim - 2)))


@primitive()
def scaled_product(a: SymArray, b: SymArray) -> Any:
    """A library call of `scaled_matmul`, on matrices that have one dtype."""
    stack = views.broadcast_shapes([a.shape[:-2], b.shape[:-2]])
    return call_pure(scaled_matmul, (a, b), {}, (*stack, a.operand.shape[-2], b.operand.shape[-1]))


@primitive()
def named_slope(name: str, *args: Any) -> Any:
    """One of `SLOPES`, of arguments that have one shape."""
    operands = [arrays.operand_as(each, args[0].dtype) for each in args]
    type_ = copy_spec(operands[0]).type
    assert isinstance(type_, Scalar | Array)
    return numeric(current().one(Slope(name, type_), *operands))


@primitive()
def subsets(n: int, size: int) -> tuple[tuple[int, ...], ...]:
    return tuple(itertools.combinations(range(n), size))


def when_differentiated(function: Callable[..., Any]) -> Callable[[NumPyCode], NumPyCode]:
    """In code to differentiate, record `function` as `model(its decomposition, *arguments)`."""

    def register(model: NumPyCode) -> NumPyCode:
        @primitive(function)
        def record(*args: Any, **kwargs: Any) -> Any:
            if not current().recall(DIFFERENTIATING):
                raise Declined
            decomposition = current().wrap(MEANINGS[Role.DECOMPOSITION][function])
            return inline(model, decomposition, *args, **kwargs)

        return model

    return register
