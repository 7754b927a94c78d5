"""The hooks of `with`, which the rewriter has made a `try`; and the managers of `contextlib`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tostatic.program.float_errors import KINDS
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call, ObjectRecipe
from tostatic.transpiler.calltime.break_policy import Mode
from tostatic.transpiler.error_state import MODES
from tostatic.transpiler.registry import primitive
from tostatic.transpiler.rewrite import raising
from tostatic.transpiler.rewrite.raising import Entered
from ..breaks.handles import SymObject
from ..breaks.policy import mode
from ..control.attempt import Clause, record_try
from ..control.generators import WithBody
from ..control.handlers import Attempt, Handling, handlers
from ..control.throws import raise_error
from ..core.errors import Unsupported
from ..core.journal import Box, now
from ..core.recorder import Thunk, current
from ..numpy.nditer import SymNditer
from ..values.classes import bind, class_attribute
from ..values.dispatch import branch, call, get_attribute, is_union, on_each
from ..values.exceptions import Classes
from ..values.instance import Instance
from ..values.iterator import Generator
from ..values.protocol import Reconstructor, SymbolicValue, describe
from .errors import caught_classes, exc_info


class _Surrounding(SymbolicValue):
    """A context manager that records the body of its `with` itself. Python cannot take it over."""

    what = "context manager"
    value: Any = None  # What `as` binds.

    def around(self, body: Thunk) -> None:
        raise NotImplementedError


class Quiet(_Surrounding):
    """`np.errstate`. It sets the traps, and silences the host calls as native code is silent."""

    def __init__(self, modes: dict[str, Any]) -> None:
        self.modes, self.born = modes, now()

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        """An exit from inside the `with` enters the real thing, for Python to leave."""
        if not (into.is_final and current().quiet):
            return super().reconstruct(into)
        return Call(raising.enter, (into.call(np.errstate, (), self.modes),), identity=self.born)

    def __enter__(self) -> None:
        rec = current()
        self.before = rec.quiet, rec.errors.traps
        given = {kind: self.modes.get(kind) or self.modes.get("all") for kind in KINDS}
        modes = dict.fromkeys(rec.errors.traps, "raise") | {k: m for k, m in given.items() if m}
        rec.quiet, rec.errors.traps = True, tuple(k for k in KINDS if modes.get(k) == "raise")

    def __exit__(self, *error: object) -> None:
        current().quiet, current().errors.traps = self.before

    def around(self, body: Thunk) -> None:
        with self:
            body()


@primitive(np.errstate)
def _errstate(**modes: object) -> Quiet:
    are_known = all(m is None or (isinstance(m, str) and m in MODES) for m in modes.values())
    if not (are_known and modes.keys() <= {"all", *KINDS}):
        raise Unsupported("NumPy is to call, print or log on errors", 'have it "raise"')
    return Quiet(modes)


class _GeneratorManager(_Surrounding):
    """What a `contextmanager` function gives. The body is inlined at its generator's `yield`."""

    def __init__(self, generator: Generator) -> None:
        self.generator = generator

    def around(self, body: Thunk) -> None:
        has_yielded = Box(False, now())

        def run(value: object) -> None:
            if has_yielded.get() is not False:
                raise Unsupported("the generator of a context manager may yield twice")
            current().journal.set(has_yielded, True)
            self.value = value
            body()

        self.generator.produce(WithBody(run), None)
        never = partial(current().raises, RuntimeError, "generator didn't yield")
        branch(has_yielded.get(), lambda: None, never)


@primitive(contextlib._GeneratorContextManager)
def _generator_manager(function: object, args: Any, kwargs: Any) -> _GeneratorManager:
    generator = call(function, *args, **kwargs)
    if not isinstance(generator, Generator):
        raise Unsupported("a `contextmanager` function is no generator function")
    return _GeneratorManager(generator)


@primitive(contextlib.contextmanager)
@dataclass(frozen=True, eq=False)
class _ManagerFunction(SymbolicValue):
    """What `contextmanager` makes of a generator function while it is recorded."""

    what = "function"
    generator_function: object

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return _generator_manager(self.generator_function, args, kwargs)

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        return into.call(contextlib.contextmanager, (self.generator_function,), {})


class _Closing(_Surrounding):
    """An `nditer`, where no `try` can get to see it after an error."""

    def __init__(self, iterator: SymNditer) -> None:
        if handlers().visible(Attempt):
            raise Unsupported("an `nditer` is used in a `with` statement inside a `try`")
        self.value = call(get_attribute(iterator, "__enter__"))

    def around(self, body: Thunk) -> None:
        body()
        call(get_attribute(self.value, "close"))


def enter(manager: object) -> Any:
    if isinstance(manager, SymNditer):
        return _Closing(manager)
    if isinstance(manager, _Surrounding):
        return manager
    if is_union(manager):
        return on_each(manager, lambda one: _enter_object(one.held))
    return _enter_object(manager)


def _enter_object(manager: object) -> Instance:
    if not isinstance(manager, Instance) or not all(
        map(manager.defines, ("__enter__", "__exit__"))
    ):
        raise Unsupported(f"{describe(manager)} is used in a `with` statement")
    state = Instance(Entered)
    state.set("exit", bind(class_attribute(manager.cls, "__exit__"), manager, manager.cls))
    state.set("value", manager.call_special("__enter__"))
    return state


def entered(state: object) -> Any:
    return state.value if isinstance(state, _Surrounding) else get_attribute(state, "value")


def exit_(state: object) -> None:
    call(get_attribute(state, "exit"), None, None, None)


def abort(state: object) -> None:
    thrown = handlers().visible(Handling)[0].thrown
    is_stopped = False
    if not isinstance(state, _Surrounding):
        is_stopped = call(get_attribute(state, "exit"), *exc_info())
    branch(is_stopped, lambda: None, partial(raise_error, thrown))


def with_(
    state: object, body: Thunk, failed: Callable[[Any], Any], succeeded: Thunk, cancels: bool
) -> None:
    """With `cancels`, the handler also clears the flags of jumps, so it has to run in any case."""
    if isinstance(state, SymObject) and mode() is not Mode.EXIT:
        body()  # In a derivative. After an error, Python's own manager is only let go.
        succeeded()
    elif not isinstance(state, _Surrounding):
        record_try(body, [Clause(_wanted_by(state), failed)], lambda _: succeeded())
    elif cancels and isinstance(state, _GeneratorManager):
        state.around(partial(record_try, body, [Clause((BaseException,), failed)], lambda _: None))
    else:
        state.around(body)


def _wanted_by(state: object) -> Classes:
    """The errors that a manager's `__exit__` has to see."""
    method = state.get("exit") if isinstance(state, Instance) else None
    (manager, *_) = getattr(method, "args", None) or (None,)
    cls = getattr(manager, "cls", None)
    if cls is contextlib.suppress:
        return caught_classes(get_attribute(manager, "_exceptions"))
    return () if cls is contextlib.nullcontext else (BaseException,)
