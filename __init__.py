"""Compile unmodified NumPy functions, in-place writes and all."""

import sys
from typing import TYPE_CHECKING

from tostatic.runtime import bytecode
from tostatic.runtime.lazy import import_module
from tostatic.runtime.patches import note_originals
from tostatic.transpiler.released import alias_moved_modules

if TYPE_CHECKING:
    from tostatic.program.selected_rows import SelectedRows
    from tostatic.program.serialize.archive import FileFormatError
    from tostatic.transpiler.api.static import not_to_static, to_static
    from tostatic.transpiler.api.writes import index_put, index_put_
    from tostatic.transpiler.autodiff.frontend.api import grad, hvp, jvp, value_and_grad, vjp
    from tostatic.transpiler.autodiff.frontend.batched_api import hessian, jacobian, vmap
    from tostatic.transpiler.autodiff.frontend.custom import custom_jvp, custom_vjp, stop_gradient
    from tostatic.transpiler.autodiff.frontend.torch_bridge import to_torch
    from tostatic.transpiler.errors import ConversionError, FallbackWarning
    from tostatic.transpiler.rewrite import hooks
    from tostatic.transpiler.saved.loading import load
    from tostatic.transpiler.saved.saving import save
else:
    # Each name is imported when it is first used. Until then, not even NumPy is.
    _NAMES = {
        "program.selected_rows": "SelectedRows",
        "program.serialize.archive": "FileFormatError",
        "transpiler.api.static": "not_to_static to_static",
        "transpiler.api.writes": "index_put index_put_",
        "transpiler.autodiff.frontend.api": "grad hvp jvp value_and_grad vjp",
        "transpiler.autodiff.frontend.batched_api": "hessian jacobian vmap",
        "transpiler.autodiff.frontend.custom": "custom_jvp custom_vjp stop_gradient",
        "transpiler.autodiff.frontend.torch_bridge": "to_torch",
        "transpiler.errors": "ConversionError FallbackWarning",
        "transpiler.saved.loading": "load",
        "transpiler.saved.saving": "save",
    }
    _MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}

    def __getattr__(name: str) -> object:
        if name == "hooks":
            found = import_module("tostatic.transpiler.rewrite.hooks")
        elif name in _MODULES:
            found = getattr(import_module(f"tostatic.{_MODULES[name]}"), name)
        else:
            raise AttributeError(f"module 'tostatic' has no attribute {name!r}")
        return globals().setdefault(name, found)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


def load_ipython_extension(shell: object) -> None:
    """`%load_ext tostatic` calls this, which adds the cell magic `%%to_static`."""
    from tostatic.transpiler.scripts import cells

    cells.register(shell)


if sys.dont_write_bytecode:
    sys.meta_path.insert(0, bytecode.Finder)
alias_moved_modules()
note_originals()

__all__ = [
    "ConversionError",
    "FallbackWarning",
    "FileFormatError",
    "SelectedRows",
    "custom_jvp",
    "custom_vjp",
    "grad",
    "hessian",
    "hooks",
    "hvp",
    "index_put",
    "index_put_",
    "jacobian",
    "jvp",
    "load",
    "not_to_static",
    "save",
    "stop_gradient",
    "to_static",
    "to_torch",
    "value_and_grad",
    "vjp",
    "vmap",
]
