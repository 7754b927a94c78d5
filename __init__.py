"""Compile unmodified NumPy functions, in-place writes and all."""

from typing import TYPE_CHECKING

from tostatic.runtime.lazy import import_module
from tostatic.transpiler.api.static import not_to_static, to_static
from tostatic.transpiler.api.writes import index_put, index_put_
from tostatic.transpiler.autodiff.frontend.api import grad, hvp, jvp, value_and_grad, vjp
from tostatic.transpiler.autodiff.frontend.custom import custom_vjp
from tostatic.transpiler.autodiff.frontend.torch_bridge import to_torch
from tostatic.transpiler.errors import ConversionError, FallbackWarning
from tostatic.transpiler.released import alias_moved_modules
from tostatic.transpiler.rewrite import hooks

if TYPE_CHECKING:
    from tostatic.program.selected_rows import SelectedRows
    from tostatic.program.serialize.archive import FileFormatError
    from tostatic.transpiler.saved.loading import load
    from tostatic.transpiler.saved.saving import save
else:
    # These take long to import, and most processes never use them.
    _MODULES = {
        "SelectedRows": "tostatic.program.selected_rows",
        "FileFormatError": "tostatic.program.serialize.archive",
        "load": "tostatic.transpiler.saved.loading",
        "save": "tostatic.transpiler.saved.saving",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'tostatic' has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(_MODULES[name]), name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})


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
