"""Under a budget, no long code is recorded more often than it has to be."""

import heapq
import os
from collections import Counter
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from tostatic import to_static
from tostatic.transpiler.calltime.break_policy import BreakPolicy, Mode
from tostatic.transpiler.record.control import unrolling
from tostatic.transpiler.record.recording import record
from visits import counting, visit

pytestmark = pytest.mark.filterwarnings("ignore::tostatic.FallbackWarning")


def visits_under_budget(function, *args):
    with counting() as count:
        assert not record(function, args, {}, policy=BreakPolicy(Mode.EXIT, budget=10**5)).failure
    return count()


def relax(x, rate):
    for k in range(len(x)):
        visit()
        x[k] = rate * x[k] + 1


def test_a_sweep_with_a_long_body_is_not_unrolled(monkeypatch):
    def sweep(x, rates):
        for rate in rates:
            relax(x, rate)

    rates = [0.5, 0.25, 2.0, 3.0, -1.0]
    assert visits_under_budget(sweep, np.ones(99), rates) == len(rates)
    monkeypatch.setattr(unrolling, "_MOST_STEPS", 10)
    assert visits_under_budget(sweep, np.ones(99), rates) == 2  # The first is given up.


def test_a_sweep_that_is_not_unrolled_gives_what_python_does(monkeypatch):
    def sweep(x):
        results = {}
        for k, rule in enumerate(("sum", "max", "sum")):
            for _ in range(50):
                x = 0.5 * x + (x.sum() if rule == "sum" else x.max()) / 99
            results[rule, k] = x[0]
        return results

    monkeypatch.setattr(unrolling, "_MOST_STEPS_FOR_CONSTANTS", 10)
    assert to_static(sweep, backend="reference")(np.ones(9)) == pytest.approx(sweep(np.ones(9)))


def test_a_graph_break_or_a_new_hash_table_does_not_record_earlier_code_again():
    def reports(x):
        relax(x, 0.5)
        counts = Counter(x)
        return counts, os.getpid()

    assert visits_under_budget(reports, np.ones(99)) == 1


def test_a_setting_that_only_an_inner_loop_reads_is_tried_once_as_a_stop_flag():
    def searches(x, settings):
        while x[0] < 9:
            while x[1] < 9:
                while x[2] < 9:
                    visit()
                    x += 1.0 if settings.is_fast else 0.5

    assert visits_under_budget(searches, np.ones(3), SimpleNamespace(is_fast=True)) == 2


@dataclass
class Job:
    size: float


def test_entries_may_tie_up_to_equal_objects():
    def order(sizes):
        queue = []
        for size in sizes:
            heapq.heappush(queue, (size, 0, Job(size)))
        return [heapq.heappop(queue)[2].size for _ in sizes]

    compiled = to_static(order, backend="reference")
    assert compiled(np.array([3.0, 1.0, 2.0])) == [1, 2, 3]
    assert compiled(np.array([3.0, 1.0, 1.0])) == [1, 1, 3]


def test_a_forecast_names_no_length_that_has_been_rolled_back():
    def grows(n):
        x = np.zeros((n, n))
        for _ in range(n):
            x = x + 1
        first = second = os.getpid()  # With two targets, the whole function is recorded again.
        return x.sum() + first - second

    assert to_static(grows, backend="reference")(40) == grows(40)


def test_graph_breaks_behind_a_periodic_test_add_no_rounds():
    def steps(x, t, step, every):
        while t < 9.0:
            visit()
            t, step = t + x[0], step + 1
            if step % every == 0:
                os.getpid()
                os.getppid()

    assert visits_under_budget(steps, np.ones(3), 0.0, 0, 5) == 2


def test_the_rows_of_a_table_go_into_the_heap_together():
    def walks(moves):
        table, total = [[float(k), 1.0] for k in range(8)], 0.0
        for move in moves:
            visit()
            table[move][0] += 1.0
            total += table[move][1]
        return total

    assert visits_under_budget(walks, np.arange(8)) < 8


def test_a_string_that_only_python_uses_needs_no_new_program():
    def runs(x):
        names = []
        for k in range(3):
            name = f"run {k}"
            try:  # Python runs this, and so the loop around it.
                relax(x, 0.5)
                os.getpid()
                names.append(name)
            finally:
                x[1] = 0.0
        return names

    compiled = to_static(runs, backend="reference")
    assert compiled(np.ones(9000)) == runs(np.ones(9000))
    assert compiled.stats.recordings == 2  # The loop in `relax`, and the body of the `try`.


def count_ops(function, name, *args):
    return sum(node.op.name == name for node in record(function, args, {}).program.walk())


def test_a_loop_over_a_list_reads_its_length_once_and_checks_no_index():
    def total(items):
        result = 0.0
        for k, item in enumerate(items):
            result += item * items[k] * len(items)
        return result

    items = [0.5] * 99
    assert count_ops(total, "list_length", items) == 1
    assert count_ops(total, "check", items) == 0


def test_the_length_of_a_list_is_read_again_after_a_change_in_a_branch():
    def lengths(x):
        items = list(x)
        first = len(items)
        if x[0] > 0:
            items.pop()
        return first, len(items), items[-1]

    compiled = to_static(lengths, backend="reference", full_graph=True)
    for x in (np.arange(40.0), np.arange(1.0, 41.0)):
        assert compiled(x) == lengths(x)


def test_unpacking_a_tuple_does_not_branch_on_its_unions():
    def row_of(x):
        return "low" if x[0] < 1 else "mid" if x[0] < 2 else "high", x[1]

    def ignores(x):
        row_of(x)

    def unpacks(x):
        _, _ = row_of(x)

    assert count_ops(unpacks, "map", np.ones(99)) == count_ops(ignores, "map", np.ones(99))
