"""Graph breaks: a function that cannot be recorded runs as Python, with its parts compiled.

The function runs in its rewritten form and in its real globals. Its hooks hand each loop, and each
call of a user's function, to a dispatcher of its own. A part that cannot be recorded either runs as
Python under the same hooks, so the loops and callees inside it get their turn.
"""

import inspect
import sysconfig
from collections.abc import Callable
from contextvars import ContextVar
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np

from tostatic.program.types import is_cupy
from ..pipeline import Args, Kwargs
from ..record.python.hooks import Hooks
from ..registry import primitive
from ..rewrite import NoSource, bind_hooks, hooks

R = TypeVar("R")
# It takes the code of a loop's body or of a callee, and a function to compile for that code.
PartCompiler = Callable[[CodeType, Callable[..., Any]], Callable[..., Any]]

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_compile_part: ContextVar[PartCompiler | None] = ContextVar("compile_part", default=None)


def run_in_parts(
    compile_part: PartCompiler, function: Callable[..., R], args: Args, kwargs: Kwargs
) -> R:
    token = _compile_part.set(compile_part)
    try:
        return cast(R, _apply(function, *args, **kwargs))
    finally:
        _compile_part.reset(token)


def _apply(function: object, /, *args: object, **kwargs: object) -> Any:
    """Call a function under this module's hooks, or as it is if it cannot be rewritten."""
    if isinstance(function, MethodType):
        return _apply(function.__func__, function.__self__, *args, **kwargs)
    return _with_hooks(function)(*args, **kwargs)


def _with_hooks(function: object) -> Any:
    if not isinstance(function, FunctionType) or function.__code__.co_flags & inspect.CO_GENERATOR:
        return function
    try:
        code = bind_hooks(function.__code__, function.__globals__, _HOOKS)
    except NoSource:
        return function
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    closure = tuple(cells[name] for name in code.co_freevars)
    rewritten = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    rewritten.__kwdefaults__ = function.__kwdefaults__
    return rewritten


# A part is a call of `_apply`, `hooks.while_` or `hooks.for_`. This is how each is recorded.
primitive(_apply)(lambda function, /, *args, **kwargs: Hooks.call(function)(*args, **kwargs))
primitive(hooks.while_)(lambda test, body: Hooks.while_(Hooks.call(test), Hooks.call(body)))


@primitive(hooks.for_)
def _record_for(items: object, body: object, stop: object) -> None:
    Hooks.for_(items, Hooks.call(body), None if stop is None else Hooks.call(stop))


def _compiled(key: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    compile_part = _compile_part.get()  # None in a closure that has outlived the call.
    return function if compile_part is None else compile_part(key.__code__, function)


def _call(function: object) -> Any:
    """A callee of the user's is compiled if it is a method or is given an array."""
    code = getattr(function, "__code__", None)
    if not isinstance(function, FunctionType | MethodType) or not isinstance(code, CodeType):
        return function
    if code.co_filename.startswith(_INSTALLED) or code.co_flags & inspect.CO_GENERATOR:
        return function

    def call(*args: object, **kwargs: object) -> Any:
        worthwhile = isinstance(function, MethodType) or any(
            isinstance(arg, np.ndarray) or is_cupy(arg) for arg in (*args, *kwargs.values())
        )
        apply = _compiled(function, _apply) if worthwhile else _apply
        return apply(function, *args, **kwargs)

    return call


_HOOKS: Any = ModuleType("graph_break_hooks")  # A constant of a code object must be hashable.
vars(_HOOKS).update({name: hook for name, hook in vars(hooks).items() if name[0] != "_"})
_HOOKS.call = _call
_HOOKS.for_ = lambda items, body, stop: _compiled(body, hooks.for_)(items, body, stop)
_HOOKS.while_ = lambda test, body: _compiled(body, hooks.while_)(test, body)
