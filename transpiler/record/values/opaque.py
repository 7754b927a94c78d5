"""Values that recorded code can hold and pass on, but not look into."""

from __future__ import annotations

from types import FunctionType
from typing import Any, NoReturn

from tostatic.program.ir import Operand
from tostatic.program.recipes import call_method
from tostatic.program.values import TRUE
from tostatic.transpiler.calltime.guards.sources import Source
from ..core.errors import Foreign
from .bound import Bound
from .dispatch import refuse_formatting
from .proxy import Proxy


class Poison(Proxy):
    """The result of something that cannot be recorded. Only using it ends the recording."""

    def __init__(self, problem: str, hint: str) -> None:
        self.problem, self.hint = problem, hint

    def _refuse_use(self) -> NoReturn:
        raise self.refusal(self.problem, self.hint)

    @property
    def description(self) -> str:
        """Every refusal describes the value, and so gives way to this one's own."""
        return self._refuse_use() if self.problem else super().description

    def identical(self, other: object) -> Any:
        self._refuse_use()


class SymOpaque(Poison):
    """An external object. With a `problem`, not even its methods are called."""

    refusal = Foreign
    source: Source

    def __init__(self, real: Any, source: Source, problem: str = "", hint: str = "") -> None:
        super().__init__(problem, hint)
        self.real, self.source, self.cls = real, source, type(real)
        self.what = f"`{type(real).__name__}`"

    def python_types(self) -> set[type]:
        return {type(self.real)}

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.problem or not isinstance(self.real, FunctionType | type):
            return super().call(args, kwargs)
        name = self.real.__qualname__.removesuffix(".__init__")
        raise Foreign(f"`{name}` of {self.real.__module__} is called")

    def getattr(self, name: str) -> Any:
        if self.problem or not callable(getattr(self.cls, name, None)):
            return super().getattr(name)
        return Bound(call_method, (self, name))

    def truth(self) -> Operand:
        has_say = hasattr(self.real, "__bool__") or hasattr(self.real, "__len__")
        return super().truth() if has_say else TRUE

    def identical(self, other: object) -> Any:
        return NotImplemented

    def snapshot(self) -> NoReturn:
        refuse_formatting(self)
