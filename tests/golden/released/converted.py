"""A user's module. The pickles name its functions, and `converted.py` was made from it."""

from tostatic import hooks as __ts__
import numpy as np

import tostatic


def energy(x):
    total = 0.0

    def _ts_body_1(k):

        def _ts_then_1():
            nonlocal total
            total += __ts__.read(x)[k] * __ts__.read(x)[k]
        __ts__.if_(__ts__.and_(__ts__.truth(__ts__.read(x)[k] > 0), lambda: __ts__.truth(k != 7)), _ts_then_1, None)
    __ts__.for_(__ts__.call(range)(__ts__.call(len)(x)), _ts_body_1, None)
    return total


def with_aux(x):
    return (__ts__.call(energy)(x), __ts__.read(x)[0])


def lookup(table):
    return __ts__.call(__ts__.read(__ts__.read(table)[__ts__.call(__ts__.read(np).array)(__ts__.fresh([2, 0]))]).sum)()


def largest(x):
    return __ts__.call(float)(__ts__.call(max)(x))


def halve(x):
    return x / 2


def halve_forward(x):
    return x / 2, None


def halve_backward(saved, cotangent):
    return (3 * cotangent,)  # Not the true derivative, so that its use shows.


def every_construct(x):
    global LAST
    steps: object
    steps: object
    __ts__.unstaged('a `try` statement')
    try:
        first, *rest = __ts__.collect('list', __ts__.each(x, lambda v: __ts__.when(__ts__.not_(__ts__.in_(v, (2,))), lambda: __ts__.one(2 * v))))
    except ValueError:
        raise __ts__.error(__ts__.call(RuntimeError)('too short'))
    low, high = (__ts__.read(__ts__.read(__ts__.collect('dict', ((__ts__.bound(first), __ts__.bound(rest)),)))[__ts__.bound(first)])[0], __ts__.if_exp(__ts__.not_(__ts__.is_(x, None)), lambda: __ts__.read(x)[-1], lambda: 0))

    def _ts_test_1():
        nonlocal steps
        return __ts__.truth(__ts__.or_(__ts__.not_(low < __ts__.bound(first)), lambda: __ts__.truth(__ts__.assign(lambda: steps, 0))))

    def _ts_body_1():
        nonlocal low
        low -= 1
    __ts__.while_(_ts_test_1, _ts_body_1)
    with __ts__.context(__ts__.call(__ts__.read(np).errstate)(all='ignore')):
        __ts__.namespace()['LAST'] = __ts__.join(__ts__.format(low, '', __ts__.join('.1f')), ' ') + __ts__.percent('%s', high)
    return LAST


@tostatic.to_static
def decorated(x):
    return __ts__.call(energy)(x) + 1


class Scaled:
    def __init__(self, factor):
        __ts__.target(self).factor = factor

    def __call__(self, x):
        return __ts__.read(self).factor * __ts__.call(energy)(x)

    @tostatic.to_static
    def compiled(self, x):
        return __ts__.call(self)(x)
