"""Splits the C text of a program into translation units."""

from __future__ import annotations

from .artifact import CText
from .compiler import Unit

_SHARED = '#define TS_KERNEL __attribute__((visibility("hidden"))) void'
_WORTH_A_PROCESS = 5000  # Characters.


def split(text: CText, processes: int) -> list[Unit]:
    """Split the text into translation units, for up to so many compiler processes at once.

    Kernels compile faster, and vectorise better, with other flags than the entry function.
    Which flags a function gets does not depend on `processes`, and so no result does.
    """
    size = sum(len(kernel.definition) for kernel in text.kernels)
    selects = any(kernel.definition.count("?") > 1 for kernel in text.kernels)
    if size < _WORTH_A_PROCESS and not selects:
        return [Unit(str(text))]
    count = min(processes, 1 + size // _WORTH_A_PROCESS, len(text.kernels))
    groups: list[list[str]] = [[] for _ in range(count)]
    for kernel in sorted(text.kernels, key=lambda kernel: -len(kernel.definition)):
        min(groups, key=lambda group: sum(map(len, group))).extend(kernel)
    declarations = (kernel.declaration for kernel in text.kernels)
    return [
        Unit(_joined(_SHARED, text.head, *declarations, text.entry)),
        *(Unit(_joined(_SHARED, text.head, *group), quick=True) for group in groups),
    ]


def _joined(*texts: str) -> str:
    return "\n\n".join(texts) + "\n"
