"""The recorder that is at work in this thread, if there is one."""

from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tostatic.program.builder import Builder

ACTIVE: "ContextVar[Builder]" = ContextVar("recorder")
