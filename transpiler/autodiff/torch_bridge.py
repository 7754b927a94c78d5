"""A compiled function as a PyTorch operation. PyTorch is imported only when this is used."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .api import vjp


def to_torch(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a NumPy function so that it takes and gives CPU tensors, and `backward()` sees it.

    It returns one array or number, or a tuple of them. Arguments that are not tensors pass through
    as they are, and no tensor is written.
    """
    torch = importlib.import_module("torch")

    def to_tensor(value: Any) -> Any:
        return torch.from_numpy(np.array(value))

    def to_numpy(value: Any) -> Any:
        return value.numpy(force=True) if isinstance(value, torch.Tensor) else value

    class Compiled(torch.autograd.Function):  # type: ignore[name-defined, misc]
        @staticmethod
        def forward(ctx: Any, *args: Any) -> Any:
            ctx.argnums = tuple(k for k, needed in enumerate(ctx.needs_input_grad) if needed)
            result, ctx.pullback = vjp(function, *map(to_numpy, args), argnums=ctx.argnums)
            ctx.several = isinstance(result, tuple)
            return tuple(map(to_tensor, result)) if ctx.several else to_tensor(result)

        @staticmethod
        @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
        def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
            # PyTorch's gradients of complex numbers are the conjugates of JAX's.
            cotangents = tuple(to_numpy(grad.conj()) for grad in grads)
            found = ctx.pullback(cotangents if ctx.several else cotangents[0])
            gradients = {k: to_tensor(np.conj(g)) for k, g in zip(ctx.argnums, found, strict=True)}
            return tuple(map(gradients.get, range(len(ctx.needs_input_grad))))

    apply: Callable[..., Any] = Compiled.apply
    return apply
