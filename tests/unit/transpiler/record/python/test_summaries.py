"""A helper that is called many times is recorded once, and still does what Python does."""

import traceback
from types import SimpleNamespace

import numpy as np
import pytest

from oracle import assert_gradients, assert_same
from tostatic import custom_vjp, grad, to_static
from visits import visit, visits

MODEL = SimpleNamespace(gain=0.5)


def smooth(x, weight):
    visit()
    x[1:] += weight * x[:-1]
    return x * MODEL.gain, x.sum() * 1e-3


def many(x):
    weight = x[0]
    for _ in (None,) * 50:
        x, weight = smooth(x, weight)
    return x


def ramp():
    return (np.linspace(0.1, 1, 9),)


def test_fifty_calls_take_the_first_inlining_and_one_summary(backend):
    assert visits(many, *ramp()) == 2
    assert_same(many, ramp, backend=backend, exact=False)
    assert_gradients(many, ramp, backend=backend)


def test_summaries_nest():
    def twice(f):
        def both(x):
            return f(f(x))

        return both

    def leaf(x):
        visit()
        return x * 0.5 + 1

    deep = twice(twice(twice(twice(twice(twice(leaf))))))
    assert visits(deep, *ramp()) == 2
    assert_same(deep, ramp, backend="reference")


def rebinds_a_variable(x):
    def scaled(v):
        return v * gain

    gain = x[1]
    x = scaled(scaled(scaled(x)))
    gain = x[2]
    return scaled(scaled(x))


def sets_an_attribute(x):
    model = SimpleNamespace(gain=x[1])

    def scaled(v):
        return v * getattr(model, "extra", model.gain)

    x = scaled(scaled(scaled(x)))
    model.gain = 3.0
    x = scaled(x)
    model.extra = 5.0
    return scaled(x)


def adds_a_key(x):
    table = {"a": 1.0}

    def shifted(v):
        return v + sum(table.values())

    x = shifted(shifted(shifted(x)))
    table["b"] = 2.0
    return shifted(x)


def counts_its_calls(x):
    count, log = 0, []

    def step(v):
        nonlocal count
        count += 1
        log.append(v[0])
        return v * 2

    return step(step(step(step(x)))), count, log


def writes_its_indices_between_calls(x):
    at = np.arange(3)

    def gathered(v):
        return v + v[at].sum()

    x = gathered(gathered(gathered(x)))
    at[0] = 99
    return gathered(x)


def aliases_its_arguments(x):
    def add_into(a, b):
        a[0] = 7.0
        return b * 1.0, a

    found = [add_into(x + k, x * 1.0)[0] for k in (1, 2, 3)]
    last, same = add_into(x, x)
    return found, last, same is x


def compares_its_arguments(x):
    def other(a, b):
        return a * (2.0 if a is b else 3.0)

    return other(x + 1, x), other(x + 2, x), other(x + 3, x), other(x, x)


def stores_what_is_there_already(x):
    state = SimpleNamespace(count=0)

    def reset():
        state.count = 0

    reset(), reset(), reset()
    state.count += 5
    reset()
    return state.count


def sets_a_shape(x):
    table = np.arange(6.0)

    def doubled():
        return table * 2

    doubled(), doubled()
    table.shape = 2, 3
    return doubled()


def consumes_an_iterator(x):
    def total():
        return x + sum(items)

    items = iter((1.0, 2.0))
    first, items = total(), iter((3.0, 4.0))
    return first, total()


def reads_a_layout(x):
    def stride(v):
        return v * v.strides[0]

    return stride(stride(stride(x)))


@pytest.mark.parametrize(
    "function",
    [
        rebinds_a_variable,
        sets_an_attribute,
        adds_a_key,
        counts_its_calls,
        writes_its_indices_between_calls,
        aliases_its_arguments,
        compares_its_arguments,
        stores_what_is_there_already,
        sets_a_shape,
        consumes_an_iterator,
        reads_a_layout,
    ],
)
def test_a_summary_is_used_only_where_it_still_holds(function):
    assert_same(function, ramp, backend="reference", exact=False)


def test_an_error_in_a_copy_names_the_helpers_line():
    def checked(v):
        if v[0] > 3:
            raise ValueError("too large")
        return v + 1

    with pytest.raises(ValueError, match="too large") as raised:
        to_static(lambda x: checked(checked(checked(checked(checked(x))))), backend="reference")(
            *ramp()
        )
    assert traceback.extract_tb(raised.tb)[-1].line == 'raise ValueError("too large")'


def test_a_copy_keeps_a_custom_rule_and_an_inner_gradient():
    @custom_vjp
    def clipped(v):
        return v * 1.0

    clipped.defvjp(lambda v: (clipped(v), None), lambda _, g: (g * 0.5,))

    def layer(v):
        return clipped(v) + grad(lambda w: (w * w).sum())(v)

    def loss(x):
        return layer(layer(layer(layer(x * 1.0)))).sum()

    slopes = grad(to_static(loss, backend="reference"))(*ramp())
    assert np.array_equal(slopes, np.full(9, 2.5**4))
