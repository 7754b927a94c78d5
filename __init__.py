"""Compile unmodified NumPy functions, in-place writes and all."""

from tostatic.program.selected_rows import SelectedRows
from tostatic.program.serialize.archive import FileFormatError
from tostatic.transpiler.api.static import not_to_static, to_static
from tostatic.transpiler.api.writes import index_put, index_put_
from tostatic.transpiler.autodiff import custom_vjp, grad, hvp, jvp, to_torch, value_and_grad, vjp
from tostatic.transpiler.errors import ConversionError, FallbackWarning
from tostatic.transpiler.released import alias_moved_modules
from tostatic.transpiler.rewrite import hooks
from tostatic.transpiler.saved import load, save

alias_moved_modules()

__all__ = [
    "ConversionError",
    "FallbackWarning",
    "FileFormatError",
    "SelectedRows",
    "custom_vjp",
    "grad",
    "hooks",
    "hvp",
    "index_put",
    "index_put_",
    "jvp",
    "load",
    "not_to_static",
    "save",
    "to_static",
    "to_torch",
    "value_and_grad",
    "vjp",
]
