"""A failure is rolled back, and mended at the site where it lies."""

import numpy as np
import pytest

from oracle import assert_same
from tostatic import ConversionError, to_static
from tostatic.program import bounds
from tostatic.program.ops import Loop
from tostatic.transpiler.calltime.guards.sources import ARGS, Item
from tostatic.transpiler.calltime.options import Options, Profile
from tostatic.transpiler.record import Unsupported
from tostatic.transpiler.record.core.decisions import Decisions
from tostatic.transpiler.record.core.errors import Declined
from tostatic.transpiler.record.core.transaction import Transaction
from tostatic.transpiler.record.recording import Tracer
from tostatic.transpiler.record.values.dispatch import call
from tostatic.transpiler.record.values.lists import SymList
from tostatic.transpiler.registry import primitive
from visits import visit, visits


@primitive()
def refuse():
    visit()
    raise Unsupported("it is refused")


@primitive()
def unfinished():
    raise NotImplementedError("a real fault")


@primitive()
def declining():
    raise Declined


def loops_in(function, *args):
    return sum(isinstance(node.op, Loop) for node in to_static(function).program(*args).walk())


def test_a_rollback_takes_back_nodes_facts_guards_inputs_and_changes():
    rec = Tracer(Options(), Profile(), Decisions())
    with rec.active():
        x, items = rec.wrap(np.ones(9), Item(ARGS, 0)), SymList([1])
        table = rec.wrap({"gain": 2.0}, Item(ARGS, 1))

        def state():
            regions = [(len(scope.region.nodes), len(scope.memo)) for scope in rec.scopes]
            guards = [*rec.guards.steps], [*rec.guards.inputs], rec.entry.params
            return regions, guards, bounds.limits(x.operand.shape[0]), items.items()

        before, transaction = state(), Transaction()
        items.append(x[5] * table["gain"])
        call(list.append, items, rec.specialize(x.shape[0]))
        assert all(now != then for now, then in zip(state(), before, strict=True))
        transaction.rollback()
        assert state() == before
        assert table["gain"].operand is rec.entry.params[-1]


def test_one_awkward_loop_is_unrolled_and_no_other():
    def mixed(x, n, m):
        for _ in range(n):
            x = x * 2
        for _ in range(m):
            x = x[None]
        for _ in range(n):
            x = x + 1
        return x

    assert loops_in(mixed, np.ones(5), 3, 12) == 2
    calls = [lambda n=n: (np.ones(5), n, 12) for n in (3, 4, 5)]
    assert assert_same(mixed, *calls, backend="reference").stats.recordings == 1


def test_one_awkward_test_is_specialised_and_no_other():
    def mixed(x, scale, verbose):
        if scale > 1:
            x = x * scale
        if verbose > 1:
            refuse()
        return x

    calls = [lambda scale=scale: (np.ones(5), scale, 0) for scale in (0, 2, 3)]
    assert assert_same(mixed, *calls, backend="reference").stats.recordings == 1


def test_a_cause_before_the_failing_statement_is_mended_by_an_enclosing_one():
    def late(x, n, wide):
        key = 0 if wide > 0 else 1
        for _ in range(n):
            x = x + x.sum(axis=(0, 1)[key] if wide < 9 else 0)
        return x

    calls = [lambda wide=wide: (np.ones((5, 5)), 3, wide) for wide in (0, 1)]
    assert_same(late, *calls, backend="reference")
    assert loops_in(late, np.ones((5, 5)), 3, 1) == 1


def test_a_failure_that_nothing_mends_is_retried_a_few_times_for_each_level():
    def deep(n):
        for _ in range(n):
            for _ in range(n):
                for _ in range(n):
                    for _ in range(n):
                        for _ in range(n):
                            for _ in range(n):
                                refuse()

    with pytest.raises(ConversionError, match="it is refused"):
        to_static(deep).program(2)
    assert visits(deep, 2) <= 1 + 2 * 6


@pytest.mark.parametrize(
    ("function", "problem"), [(unfinished, "a real fault"), (declining, "cannot take these")]
)
def test_only_a_decline_passes_a_call_on(function, problem):
    with pytest.raises(ConversionError, match=problem):
        to_static(lambda: function()).program()


def test_a_retry_finds_the_keywords_and_the_order_of_keys_as_they_were():
    def keywords(x):
        scaled = lambda v, **named: v * named.get("by", 1.0) if len(v) > 2 else refuse()
        return scaled(x, by=2.0)

    def order(x):
        table = {"a": 1.0, "b": 5.0}

        def rotate(v):
            for key in table:
                v = v * 2 + table[key]
            table["a"] = table.pop("a")
            return v if len(v) > 2 else refuse()

        return rotate(x), list(table)

    for function in (keywords, order):
        assert_same(function, lambda: (np.ones(5),), backend="reference")
