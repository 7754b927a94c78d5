"""The C text of a program, whole or in parts that can be compiled at the same time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tostatic.program.ir import Node
from ..compiler import Unit
from .kernels import KernelText
from .libm import vector_declarations

_INCLUDES = '#include "runtime.h"\n#include "vectors.h"'
_SHARED = '#define TS_KERNEL __attribute__((visibility("hidden"))) void'
_WORTH_A_PROCESS = 5000  # Characters.


@dataclass(frozen=True)
class CSource:
    kernels: Sequence[KernelText]
    entry: str
    sites: Sequence[Node]  # By the number that `send` is given. The result's is the one after.

    @cached_property
    def _head(self) -> str:
        return "\n".join([_INCLUDES, *vector_declarations(k.definition for k in self.kernels)])

    @property
    def text(self) -> str:
        return _joined(self._head, *(f"{head}\n{body}" for head, body in self.kernels), self.entry)

    def units(self, processes: int) -> list[Unit]:
        """Kernels are quicker to compile, and better vectorised, with other flags than the entry.

        Which flags a function gets does not depend on `processes`, and so no result does.
        """
        size = sum(len(kernel.definition) for kernel in self.kernels)
        selects = any(kernel.definition.count("?") > 1 for kernel in self.kernels)
        if size < _WORTH_A_PROCESS and not selects:
            return [Unit(self.text)]
        count = min(processes, 1 + size // _WORTH_A_PROCESS, len(self.kernels))
        groups: list[list[str]] = [[] for _ in range(count)]
        for kernel in sorted(self.kernels, key=lambda kernel: -len(kernel.definition)):
            min(groups, key=lambda group: sum(map(len, group))).extend(kernel)
        declarations = (kernel.declaration for kernel in self.kernels)
        return [
            Unit(_joined(_SHARED, self._head, *declarations, self.entry)),
            *(Unit(_joined(_SHARED, self._head, *group), quick=True) for group in groups),
        ]


def _joined(*texts: str) -> str:
    return "\n\n".join(texts) + "\n"
