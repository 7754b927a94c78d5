"""Keeps the pickles of earlier releases loading after a module has moved.

A pickle names each class and function by the path of its module. Python imports `tostatic` before
any such path, and `tostatic` enters today's module in `sys.modules` under the old path, lazily.
"""

import sys

from tostatic.runtime.lazy import LazyModule

# Each path in a released pickle, and the module that has its names now. Python imports the
# packages on a path too, so a package that is gone needs a row of its own.
MOVED = {
    "program.saved": "program.serialize",
    "program.saved.archive": "program.serialize.archive",
    "runtime.native": "runtime.cpu",
    "runtime.native.compiler": "runtime.cpu.libraries",
    "transpiler.autodiff.api": "transpiler.autodiff.frontend.api",
    "transpiler.autodiff.custom": "transpiler.autodiff.frontend.custom",
    "transpiler.autodiff.torch_bridge": "transpiler.autodiff.frontend.torch_bridge",
    "transpiler.autodiff.transforms": "transpiler.autodiff.frontend.api",
    "transpiler.record.manual": "transpiler.calltime.wrappers",
    "transpiler.static": "transpiler.api.static",
    "transpiler.writes": "transpiler.api.writes",
}


def alias_moved_modules() -> None:
    for old, new in MOVED.items():
        sys.modules[f"tostatic.{old}"] = LazyModule(f"tostatic.{new}")
