"""Compile unmodified NumPy functions, in-place writes and all."""

from tostatic.transpiler.errors import ConversionError, FallbackWarning
from tostatic.transpiler.rewrite import hooks
from tostatic.transpiler.static import not_to_static, to_static

__all__ = ["ConversionError", "FallbackWarning", "hooks", "not_to_static", "to_static"]
