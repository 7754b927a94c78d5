"""The frames of the Python tier."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import CellType, CodeType, FunctionType
from typing import Any

from ..calltime.markers import UNBOUND
from ..frame_state import FrameState
from ..rewrite import hooks
from ..rewrite.normal_form import NormalForm, Statement
from ..rewrite.reserved import HOOKS
from .cursors import Cursor


class Frame:
    """One call of a function. Its variables are cells, which all its fragments share."""

    __slots__ = ("_closure", "cells", "cursors", "errors", "form", "globals", "spilled", "yielded")

    def __init__(
        self, form: NormalForm, scope: dict[str, Any], shared: Mapping[str, CellType]
    ) -> None:
        self.form, self.globals = form, scope
        self.cells = {name: shared.get(name) or CellType() for name in form.frame_names}
        self._closure = tuple(self.cells.values())
        self.cursors: dict[Statement, Cursor] = {}  # Of the `for` loops under way.
        self.errors: dict[Statement, BaseException] = {}  # For a `try` to catch again.
        self.spilled: tuple[Sequence[str], Callable[[], Any]] | None = None  # By a region.
        self.yielded: list[Iterable[object]] = []  # What a generator is about to yield from.

    def run(self, fragment: CodeType, *args: object) -> Any:
        try:
            return FunctionType(fragment, self.globals, None, None, self._closure)(*args)
        except NameError as missing:
            if not self._is_own_variable(missing):
                raise
            text = f"cannot access local variable '{missing.name}' where it is not associated"
            error = UnboundLocalError(f"{text} with a value")
            raise error.with_traceback(missing.__traceback__) from None

    def _is_own_variable(self, missing: NameError) -> bool:
        """An empty cell raises `NameError`, where the function itself has `UnboundLocalError`."""
        inner = missing.__traceback__ and missing.__traceback__.tb_next
        is_local = missing.name in self.form.locals and type(missing) is NameError
        return is_local and inner is not None and inner.tb_next is None

    def get(self, name: str) -> Any:
        try:
            return self.cells[name].cell_contents
        except ValueError:
            return UNBOUND

    def assign(self, names: Iterable[str], values: Iterable[object]) -> None:
        for name, value in zip(names, values):
            cell = self.cells[name]
            cell.cell_contents = value
            if value is UNBOUND:
                del cell.cell_contents

    def has_returned(self) -> bool:
        return bool(self.form.returned) and self.get(self.form.returned) is True

    def has_result(self) -> bool:
        value = self.get(self.form.result)
        return value is not UNBOUND and value is not hooks.UNSET

    def result(self) -> Any:
        return self.get(self.form.result) if self.has_result() else None


def frame_from(state: FrameState, hooks_cell: CellType) -> Frame:
    point = state.point
    shared = {HOOKS: hooks_cell, **dict(zip(point.cells, state.cells))}
    return Frame(point.statement.form, point.globals, shared)


def apply_region(function: Any, frame: Frame, /, *inputs: object) -> Any:
    """Never run: it stands for a region's call, of which the recorder sees all as arguments."""
    raise AssertionError
