"""Loop unswitching on whether a run-time exponent is 2."""

from __future__ import annotations

from functools import reduce

from tostatic.program.types import BOOL
from tostatic.program.values import constant
from ..access import run_time_exponent
from ..expressions import Leaf, apply, walk
from ..ir import Kernel
from .tree import Body, Versions

_FEW_EXPRESSIONS = 20


def unswitch_squares(kernel: Kernel, body: Body) -> Body:
    """Give the nest a version for squares, if two versions compile quickly.

    They do if the loop is light, or if the general one is scalar, as it is for integers and
    complex numbers. Other powers of floats branch for each vector; see `TS_POWER`.
    """
    is_light = len(kernel.expressions) <= _FEW_EXPRESSIONS
    exponents = {
        power: exponent
        for power in walk(kernel.roots, arms=0)
        if (exponent := run_time_exponent(power)) and power.free and not exponent.arrays
        if is_light or power.dtype.kind != "f"
    }
    if not exponents:
        return body
    tests = (apply("equal", BOOL.dtype, e, Leaf(constant(2, e.dtype))) for e in exponents.values())
    all_squares = reduce(lambda a, b: apply("logical_and", BOOL.dtype, a, b), tests)
    squares = {power: apply("square", power.dtype, power.parts[0]) for power in exponents}
    return (Versions(all_squares, body, body, squares),)
