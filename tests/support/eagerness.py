"""Turns the cost model off, so that small tests reach the programs of the Python tier."""

from contextlib import contextmanager
from unittest import mock

from tostatic.transpiler.tiers import costs


@contextmanager
def compiling_everything():
    names = "TIER STEP ENTRY GUARD INPUT ITEM NUMPY_ITEM ARRAY_ITEM HEAP HEAP_VALUE HOT "
    names += "WORTH_AT_ONCE ITEM_OUT FIELD_OUT CALL_OUT OVERLAP_TEST INTERPRETED_OP"
    free = dict.fromkeys(names.split(), 0.0)
    with mock.patch.multiple(costs, **free, HOST_CALL=1.0, STATEMENT=1.0):
        yield
