"""Automatic differentiation by source transformation, in forward and in reverse mode.

Only `frontend/` and `rules/intrinsics.py` import the recorder. `programs.py` is the entry to the
rest, which gets all that it needs from a recording through `core/context.py`.
"""

from .frontend.api import grad, hvp, jvp, value_and_grad, vjp
from .frontend.custom import custom_vjp
from .frontend.torch_bridge import to_torch
from .rules import models  # noqa: F401 (it registers its recordings)

__all__ = ["custom_vjp", "grad", "hvp", "jvp", "to_torch", "value_and_grad", "vjp"]
