"""The hooks that take a value apart for a pattern of `match`. The plain ones are inlined."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tostatic.transpiler.registry import primitive
from tostatic.transpiler.rewrite import matching
from ..core.errors import PathDependentType
from ..values.dispatch import inline, on_each
from ..values.protocol import symbolic


@primitive()
def take_apart(hook: Callable[..., Any], subject: object, /, *pattern: object) -> Any:
    """Each alternative of a union is matched on its own, so that its parts keep their types."""
    return on_each(subject, lambda one: inline(hook, one.held, *pattern))


@primitive(matching.has_flag)
def _has_flag(value: object, flag: int) -> bool:
    answers = {bool(cls.__flags__ & flag) for cls in symbolic(value).python_types()}
    if len(answers) > 1:
        raise PathDependentType
    return answers.pop()
