"""Reverse and forward mode, as transforms of a recorded region."""

from . import models  # noqa: F401 (it registers its recordings)
from .api import grad, hvp, jvp, value_and_grad, vjp
from .custom import custom_vjp
from .torch_bridge import to_torch

__all__ = ["custom_vjp", "grad", "hvp", "jvp", "to_torch", "value_and_grad", "vjp"]
