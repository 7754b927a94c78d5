"""After a fallback: runs a function as Python, with its loops and callees compiled on their own.

The function runs in its rewritten form, in its real globals, under hooks that hand each loop and
each call of a user's function to a compiled part. A part that cannot be recorded does the same.
"""

from __future__ import annotations

import builtins
import functools
import inspect
import sysconfig
from collections.abc import Callable
from contextvars import ContextVar
from types import CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any, Protocol

import numpy as np

from tostatic.program.types import is_cupy
from ..record import primitive
from ..record.hooks import NAMES, Hooks
from ..rewrite import NoSource, hooks, rewrite_code

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class Owner(Protocol):
    def part(self, key: CodeType, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function` compiled for one loop or callee; if that fails, it is called as it is."""


_owner: ContextVar[Owner | None] = ContextVar("owner", default=None)


def run_in_parts(owner: Owner, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    token = _owner.set(owner)
    try:
        return _apply(function, *args, **kwargs)
    finally:
        _owner.reset(token)


def _apply(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(function, MethodType):
        return _apply(function.__func__, function.__self__, *args, **kwargs)
    code = _with_hooks(function) if isinstance(function, FunctionType) else None
    if code is None:
        return function(*args, **kwargs)
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    closure = tuple(cells[name] for name in code.co_freevars)
    twin = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin(*args, **kwargs)


primitive(_apply)(lambda function, /, *args, **kwargs: Hooks.call(function)(*args, **kwargs))
primitive(hooks.while_)(lambda test, body: Hooks.while_(Hooks.call(test), Hooks.call(body)))


@primitive(hooks.for_)
def _record_for(items: Any, body: Any, stop: Any) -> None:
    Hooks.for_(items, Hooks.call(body), None if stop is None else Hooks.call(stop))


def _with_hooks(function: FunctionType) -> CodeType | None:
    if function.__code__.co_flags & inspect.CO_GENERATOR:
        return None
    try:
        code = rewrite_code(function.__code__, function.__globals__)
    except NoSource:
        return None
    # Among the builtins, the hooks are found from any module without touching its globals.
    vars(builtins).setdefault(NAMES[1], _HOOKS)
    return _renamed(code, code.co_filename)


@functools.cache
def _renamed(code: CodeType, file: str) -> CodeType:
    """`file` is only part of the cache's key: code objects from different files can be equal."""
    names = tuple(NAMES[1] if name == NAMES[0] else name for name in code.co_names)
    constants = tuple(_renamed(c, file) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_names=names, co_consts=constants)


def _compiled(key: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    owner = _owner.get()
    return function if owner is None else owner.part(key.__code__, function)


def _call(function: Any) -> Any:
    code = getattr(function, "__code__", None)
    if not isinstance(function, FunctionType | MethodType) or not isinstance(code, CodeType):
        return function
    if code.co_filename.startswith(_INSTALLED) or code.co_flags & inspect.CO_GENERATOR:
        return function

    def call(*args: Any, **kwargs: Any) -> Any:
        worthwhile = isinstance(function, MethodType) or any(
            isinstance(arg, np.ndarray) or is_cupy(arg) for arg in (*args, *kwargs.values())
        )
        apply = _compiled(function, _apply) if worthwhile else _apply
        return apply(function, *args, **kwargs)

    return call


_HOOKS = SimpleNamespace(**vars(hooks))
_HOOKS.call = _call
_HOOKS.for_ = lambda items, body, stop: _compiled(body, hooks.for_)(items, body, stop)
_HOOKS.while_ = lambda test, body: _compiled(body, hooks.while_)(test, body)
