"""A compiled function as a PyTorch operation. PyTorch is imported only when this is used."""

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

    class Gradient(torch.autograd.Function):  # type: ignore[name-defined, misc]
        """PyTorch's `once_differentiable` would let a second derivative come out as zero."""

        @staticmethod
        def forward(ctx: Any, pullback: Any, link: Any, *grads: Any) -> tuple[Any, ...]:
            # PyTorch's gradients of complex numbers are the conjugates of JAX's.
            found = pullback(tuple(to_numpy(grad.conj()) for grad in grads))
            return tuple(to_tensor(np.conj(gradient)) for gradient in found)

        @staticmethod
        def backward(ctx: Any, *grads: Any) -> None:
            raise RuntimeError("a `to_torch` function is differentiable only once; see `hvp`")

    class Compiled(torch.autograd.Function):  # type: ignore[name-defined, misc]
        @staticmethod
        def forward(ctx: Any, *args: Any) -> Any:
            ctx.argnums = tuple(k for k, needed in enumerate(ctx.needs_input_grad) if needed)
            result, pullback = vjp(function, *map(to_numpy, args), argnums=ctx.argnums)
            several = isinstance(result, tuple)
            ctx.pullback = pullback if several else lambda cotangents: pullback(cotangents[0])
            link = torch.zeros(())  # A result through which `Gradient` depends on the arguments.
            ctx.save_for_backward(link)
            return several, link, *map(to_tensor, result if several else [result])

        @staticmethod
        def backward(ctx: Any, _several: None, _link: Any, *grads: Any) -> tuple[Any, ...]:
            link = ctx.saved_tensors[0] if torch.is_grad_enabled() else None  # With `create_graph`.
            found = Gradient.apply(ctx.pullback, link, *grads)
            gradients = dict(zip(ctx.argnums, found, strict=True))
            return tuple(map(gradients.get, range(len(ctx.needs_input_grad))))

    def apply(*args: Any) -> Any:
        several, _, *results = Compiled.apply(*args)
        return tuple(results) if several else results[0]

    return apply
