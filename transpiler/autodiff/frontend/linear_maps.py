"""What the functions of `library/linear_maps.py` mean in code that is differentiated."""

from typing import Any

import numpy as np

from tostatic.transpiler.library import linear_maps
from tostatic.transpiler.record.core.writes import next_serial
from tostatic.transpiler.record.values.bound import Bound
from tostatic.transpiler.record.values.dispatch import call
from tostatic.transpiler.registry import primitive
from ..programs import emit_vjp
from .custom_rules import record_call
from .recorded_call import RecordedCall
from .tracing import editing, recording_context


@primitive(linear_maps.transposed_times)
def _transposed_times(function: object, like: object, vector: object) -> Any:
    recorded = RecordedCall(function, (call(np.zeros_like, like),), {}, 0)
    given = list(recorded.results.match(vector, "a vector"))
    with editing() as d:
        found = emit_vjp(d, recorded.region, recorded.inputs, given, recording_context())
    return recorded.arguments.build(dense for (dense,) in found)[0]


@primitive(linear_maps.through)
def _through(function: object, transpose: object, x: object) -> Any:
    return _applied(np.zeros_like, function, transpose, f"linear {next_serial()}", x)


@primitive()
def _applied(value: object, function: object, transpose: object, identity: str, x: object) -> Any:
    """A `custom_vjp` whose rule is the transpose, whose own rule is the function again."""
    forward, backward = Bound(_forward, (value,)), Bound(_backward, (function, transpose, identity))
    return record_call(value, forward, backward, identity, x)


@primitive()
def _forward(value: object, x: object) -> Any:
    return call(value, x), None


@primitive()
def _backward(function: object, transpose: object, identity: str, saved: None, g: object) -> Any:
    return (_applied(transpose, transpose, function, identity, g),)
