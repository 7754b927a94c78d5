"""Turns the cost model off, so that small tests reach the programs of the Python tier."""

from contextlib import contextmanager
from unittest import mock

from tostatic.transpiler.tiers import costs


@contextmanager
def compiling_everything():
    free = dict.fromkeys(
        ["STEP", "ENTRY", "GUARD", "ITEM", "HEAP_VALUE", "HOT", "WORTH_AT_ONCE"], 0.0
    )
    with mock.patch.multiple(costs, **free, HOST_CALL=1.0):
        yield
