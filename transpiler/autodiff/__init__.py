"""Reverse and forward mode, as transforms of a recorded region."""

from .frontend.api import grad, hvp, jvp, value_and_grad, vjp
from .frontend.custom import custom_vjp
from .frontend.torch_bridge import to_torch
from .rules import models  # noqa: F401 (it registers its recordings)

__all__ = ["custom_vjp", "grad", "hvp", "jvp", "to_torch", "value_and_grad", "vjp"]
