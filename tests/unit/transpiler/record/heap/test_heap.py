"""What the heap loads, stores and frees, and when it is used at all."""

import numpy as np
import pytest

import tostatic
from oracle import assert_same
from tostatic.transpiler.calltime.heap import collector, image
from tostatic.transpiler.record.heap import storage


class Item:
    def __init__(self, value):
        self.value, self.weight, self.next = value, 0.5 * value, None


def items(count):
    return [Item(k) for k in range(count)]


def compiled(function, backend="reference"):
    return tostatic.to_static(function, full_graph=True, backend=backend)


def add_weights(things):
    for thing in things:
        thing.value += int(thing.weight)


def test_one_program_serves_lists_of_any_length():
    function = assert_same(
        add_weights, lambda: (items(9),), lambda: (items(1200),), backend="reference"
    )
    assert function.stats.recordings == 1


def test_a_short_list_stays_unrolled():
    assert "list_get" not in str(compiled(add_weights).program(items(3)))
    assert "list_get" in str(compiled(add_weights).program(items(9)))


def test_fields_that_are_not_written_keep_their_objects():
    things = items(10)
    for thing in things:
        thing.unused = object()
    before = [(thing.weight, thing.unused) for thing in things]
    compiled(add_weights)(things)
    assert all(t.weight is w and t.unused is u for t, (w, u) in zip(things, before, strict=True))


def test_a_field_of_another_type_is_recorded_anew():
    def with_odd_value(odd):
        things = items(10)
        things[4].value = odd
        return (things,)

    calls = (lambda odd=odd: with_odd_value(odd) for odd in (4, 4.5, np.float32(4), None))
    assert_same(add_weights, *calls, backend="reference")


def test_a_method_that_one_object_overrides_is_noticed():
    class Walker:
        def __init__(self):
            self.at = 0

        def stride(self):
            return 1

    def walk(walkers):
        for walker in walkers:
            walker.at += walker.stride()

    def walkers(has_runner):
        found = [Walker() for _ in range(10)]
        if has_runner:
            found[3].stride = lambda: 5
        return (found,)

    assert_same(walk, lambda: walkers(False), lambda: walkers(True), backend="reference")


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_draws_do_not_write_the_objects_back(backend, monkeypatch):
    def jiggle(things, rng):
        for thing in things:
            thing.weight += rng.random()

    fills, fill = [], image.Image._fill
    monkeypatch.setattr(image.Image, "_fill", lambda *a, **k: fills.append(fill(*a, **k)))
    compiled(jiggle, backend)(items(10), np.random.default_rng(0))
    assert len(fills) == 1


def pass_along(things, count):
    head = tail = Item(0)
    for k in range(count):
        tail.next = Item(k)
        tail = tail.next
        tail.trail = [things[k % len(things)], Item(k)]
        if k > 5:
            head = head.next
            things[k % 3] = head.trail[1]
    return head


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_dropped_objects_are_collected_and_live_ones_are_not(backend, monkeypatch):
    rows, collect = [], collector.Collector.__call__

    def counting(self, own, roots, books, columns):
        rows.append(max(sizes[0] for sizes in books[: len(self.pools)]))
        return collect(self, own, roots, books, columns)

    for module in (storage, collector):
        monkeypatch.setattr(module, "LEAST_GROWTH", 50)
    monkeypatch.setattr(collector.Collector, "__call__", counting)
    assert_same(pass_along, lambda: (items(10), 400), backend=backend)
    assert len(rows) > 4 and max(rows) < 400


def test_a_callback_sees_the_objects_and_may_not_change_them():
    seen = []

    def run(things, callback):
        for thing in things:
            thing.value += 1
        callback()

    things = items(10)
    compiled(run)(things, tostatic.not_to_static(lambda: seen.append(things[-1].value)))
    assert seen == [10]
    with pytest.raises(RuntimeError, match="has changed a container"):
        compiled(run)(things, tostatic.not_to_static(things.pop))


def shaken_by_python(count):
    things, kept = items(count), []
    for step in range(3):
        for thing in things:
            for other in things[:4]:
                thing.weight += other.value
        vars(things[step])["value"] = -1
        kept.append(things.pop())
    return things, kept


def test_python_gets_the_same_objects_at_a_graph_break():
    assert_same(shaken_by_python, lambda: (40,), backend="reference", full_graph=False)


def test_a_loop_that_waits_for_a_flag_in_the_heap_is_refused():
    def wait(things):
        count = 0
        while not all(thing.next for thing in things):
            count += 1
        return count

    things = items(1200)
    for thing in things:
        thing.next = True
    with pytest.raises(tostatic.ConversionError):
        compiled(wait)(things)


def test_a_gradient_does_not_lose_a_change_to_older_objects():
    def loss(x, things):
        for thing in things:
            thing.value += 1
        return x * things[0].weight

    things = items(12)
    slope = tostatic.to_static(tostatic.grad(loss), backend="reference")
    assert slope(2.0, things[1:]) == 0.5
    assert [thing.value for thing in things] == [0, *range(2, 13)]


def test_a_setting_that_a_loop_only_validates_is_no_stop_flag():
    def drain(things, settings):
        while things:
            if settings.value != "last":
                raise ValueError("unknown order")
            things.pop()

    settings = Item(0)
    settings.value = "last"
    function = tostatic.to_static(drain, backend="reference")
    function(items(10), settings)
    assert function.stats.recordings == 1 and not function.stats.fallbacks


@pytest.mark.parametrize("count", [3, 60])
def test_dicts_with_different_keys_in_a_dict(count):
    def walk(graph, node):
        total = 0.0
        for _ in range(20):
            for other, weight in graph[node].items():
                node, total = other, total + weight
        return node, total

    def arguments():
        graph = {k: {(k * j + 1) % count: j / 4 for j in range(1 + k % 4)} for k in range(count)}
        return graph, 1

    assert_same(walk, arguments, backend="reference")


class Body:
    def __init__(self, k):
        self.position, self.velocity = np.array([k, k % 3, 1.0]), np.zeros(3)


def pull(bodies):
    for k, one in enumerate(bodies):
        for other in bodies:
            if one is not other:
                one.velocity += (other.position - one.position) * k


def test_a_loop_over_all_pairs_of_objects_with_arrays_is_not_unrolled():
    calls = (lambda n=n: ([Body(k) for k in range(n)],) for n in (30, 24))
    assert assert_same(pull, *calls, backend="reference").stats.recordings == 1


def test_the_objects_of_a_returned_list_are_filled_together(monkeypatch):
    fills, fill = [], image.Image._fill
    monkeypatch.setattr(image.Image, "_fill", lambda *a, **k: fills.append(fill(*a, **k)))
    made = compiled(items)(50)
    assert ([item.weight for item in made], len(fills)) == ([0.5 * k for k in range(50)], 1)


def test_a_comprehension_over_all_pairs_of_tuples_is_not_unrolled():
    def gaps(points):
        return [[abs(a[0] - b[0]) + abs(a[1] - b[1]) for a in points] for b in points]

    function = assert_same(
        gaps, lambda: ([(k / 2, k / 3) for k in range(30)],), backend="reference", full_graph=False
    )
    assert function.stats.fallbacks == 0 and function.tier.shared.budget.spent < 10_000
