"""Compiles the source of a module with probes, and has Python import the user's modules so."""

from __future__ import annotations

import ast
import contextlib
import functools
import gc
import marshal
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, FrameType, FunctionType
from typing import Any

from ..probed import Original, nested_codes, without_probes
from ..quiet import quietly
from .instrument import PLACEHOLDER, Instrumenter, Plan, key_of
from .loop_probes import LoopProbe
from .probes import READ_BYTECODE, CallProbe, Probe, StatementProbe
from .sites import Site
from .tracebacks import is_ours

_KINDS = {"call": CallProbe, "loop": LoopProbe, "statement": StatementProbe}
_LONG_SOURCE = 4000  # Characters, from which the disk cache is quicker than the rewrite.
_LAZY_ANNOTATIONS = 0x1000000  # The flag of `from __future__ import annotations`.
_NOT_USERS = sys.stdlib_module_names | {"gast", "numpy"}
_PACKAGE = __name__.partition(".")[0]


def remove_probes() -> None:
    """From all functions."""
    for each in gc.get_objects():
        if type(each) is FunctionType and without_probes(each.__code__) is not each.__code__:
            each.__code__ = without_probes(each.__code__)


def _is_disabled() -> bool:
    return os.environ.get("TOSTATIC_DISABLE", "0") not in ("", "0")


def decoded(source: bytes) -> str:
    """`tokenize` is imported only for a file that may name its encoding."""
    if b"coding" in source[:1000]:
        from importlib.util import decode_source

        return decode_source(source)
    return source.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")


def with_probes(text: str, original: CodeType) -> CodeType:
    """`original` is what Python has made of the module's `text`, and has given the warnings for."""
    if _is_disabled():
        return original
    try:
        code, plans = (_rewrite if len(text) < _LONG_SOURCE else _cached_rewrite)(text, original)
    except (SyntaxError, RecursionError):  # The blocks or the expressions are nested too deeply.
        return original
    originals = {key_of(each): each for each in nested_codes(original)}
    probes: list[Probe] = []
    for kind, key, function, site in plans:
        probes.append(probe := _KINDS[kind](Site(*site), originals[key] if key else original))
        probe.neighbours = probes
        if isinstance(probe, LoopProbe) and function >= 0:
            probe.function = probes[function]

    def filled(code: CodeType) -> CodeType:
        constants = [*code.co_consts]
        for k, each in enumerate(constants):
            if type(each) is CodeType:
                constants[k] = filled(each)
            elif type(each) is str and each.startswith(PLACEHOLDER):
                constants[k] = probes[int(each.removeprefix(PLACEHOLDER))]
        if all(new is old for new, old in zip(constants, code.co_consts)):
            return code
        stands_for = Original(originals.get(key_of(code), original))
        return code.replace(co_consts=(*constants, stands_for))

    return filled(code)


def _rewrite(text: str, original: CodeType) -> tuple[CodeType, list[Plan]]:
    instrumenter = Instrumenter(text, original)
    with quietly():
        tree = ast.parse(text)
        instrumenter.module(tree)
        if not instrumenter.plans:
            return original, []
        flags = original.co_flags & _LAZY_ANNOTATIONS
        code = compile(tree, original.co_filename, "exec", flags, dont_inherit=True)
    return code, instrumenter.plans


def _cached_rewrite(text: str, original: CodeType) -> tuple[CodeType, list[Plan]]:
    from tostatic.runtime import cache

    ours = [os.stat(sys.modules[each.__module__].__file__ or "") for each in (Instrumenter, Site)]
    python = sys.version, sys.flags.optimize, original.co_flags, original.co_filename
    stamps = [(each.st_size, each.st_mtime_ns) for each in ours]
    key = cache.key_for((text, python, stamps))
    if not (stored := cache.read(key)):
        cache.write(key, stored := marshal.dumps(_rewrite(text, original)))
    code, plans = marshal.loads(stored)
    return code, plans


class _Loader(SourceFileLoader):
    """It has compiled the module already, so that no traceback has a frame of ours."""

    code: CodeType | None = None

    def get_code(self, fullname: str) -> CodeType | None:
        code, self.code = self.code, None
        return code or super().get_code(fullname)


class Finder:
    """It stands just before Python's own finder, and changes the loaders of the user's modules."""

    def __init__(self) -> None:
        self._holds_packages = functools.cache(_holds_packages)

    def install(self) -> None:
        finders: list[Any] = sys.meta_path
        finders.insert(finders.index(PathFinder) if PathFinder in finders else len(finders), self)

    def remove(self) -> None:
        sys.meta_path[:] = [each for each in sys.meta_path if each is not self]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and name in READ_BYTECODE:
            remove_probes()
        if spec and type(spec.loader) is SourceFileLoader and self.is_users(name, spec.loader.path):
            if name in sys.stdlib_module_names and _is_for_us():
                others = [each for each in sys.path if self._holds_packages(each)]
                return PathFinder.find_spec(name, others, target)
            loader = _Loader(name, spec.loader.path)
            with contextlib.suppress(Exception):  # Python's own loader is to raise it.
                original, text = spec.loader.get_code(name), spec.loader.get_source(name)
                loader.code = with_probes(text, original) if original and text else original
                spec.loader = loader
        return spec

    def is_users(self, name: str, file: str) -> bool:
        """A module is not, if it lies below the standard library or a folder of pip's."""
        around = (each for each in sys.path if each and file.startswith(f"{each}{os.sep}"))
        is_installed = any(map(self._holds_packages, around))
        return not is_installed and name.partition(".")[0] != _PACKAGE


def _is_for_us() -> bool:
    """Whether the compiler is importing. It must not get the `select.py` beside a script."""
    frame: FrameType | None = sys._getframe(2)
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _NOT_USERS:
        frame = frame.f_back
    return frame is not None and is_ours(frame)


def _holds_packages(folder: str) -> bool:
    if folder.endswith(("site-packages", "dist-packages", "lib-dynload")):
        return True
    try:
        names = os.listdir(folder)
    except OSError:
        return True
    return "sysconfig.py" in names or any(name.endswith(".dist-info") for name in names)
