"""Builds the optimised code for a baseline that has become hot."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from .artifact import CText
from .compiler import Build
from .toolchains import Toolchain
from .units import Split


def build_optimised(text: CText, toolchain: Any, points: Sequence[int]) -> list[Any]:
    """The entry function for 0, and the continuation for any other safepoint, all built at once.

    Only the baseline's toolchain is tried, as another might round differently.
    """
    split, builds = Split(text), []
    with contextlib.ExitStack() as stack:
        for point in points:
            units, pools = split.continuation(point) if point else split.optimised()
            build = Build(*units, pools=pools, only=Toolchain.of(toolchain))
            builds.append(stack.enter_context(build))
            build.start()
        return [build.library().ts_program for build in builds]
