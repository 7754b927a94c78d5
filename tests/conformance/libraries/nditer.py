"""`np.nditer`: its orders, its indices, its writes and its errors."""

import numpy as np

from case import case
from conformance.inputs import six


def table():
    return six().reshape(2, 3)


LAYOUTS = (lambda: (table(),), lambda: (table().T,), lambda: (table()[::-1, ::2],))


@case(*LAYOUTS, lambda: (np.ones((0, 2)),), lambda: (np.array(2.0),), native=False)
def nditer_follows_the_order_of_memory(x):
    seen = [float(v) for v in np.nditer(x)]
    for order in "CF":
        for v in np.nditer(x, order=order):
            seen.append(v.item())
    return seen, v


@case(lambda: (table(), np.arange(3.0)), grad=(1,))
def nditer_writes_and_broadcasts(x, row):
    for a, b in np.nditer([x[:, ::-1], row], op_flags=[["readwrite"], ["readonly"]]):
        a[...] = a * b
    for a in np.nditer(x, op_flags=["readwrite"]):
        a += 1
    return x * 2


@case(*LAYOUTS, native=False)
def nditer_tells_its_place(x):
    it, places = np.nditer(x, flags=["multi_index", "f_index"]), []
    for v in it:
        places.append((it.multi_index, it.index, it.iterindex))
        if v == 4:
            break
    return places, it.finished, it.itersize


@case(*LAYOUTS[:2])
def nditer_is_stepped_by_hand(x):
    it, total = np.nditer(x, ["c_index", "multi_index"], ["readwrite"]), 0.0
    while not it.finished:
        total = total / 2 + it[0]
        it[0] = it.index - it.multi_index[1]
        it.iternext()
    it.reset()
    return total, it.value, it.iternext()


@case(lambda: (table().T, np.arange(2)), native=False)
def nditer_allocates_its_output(x, row):
    it = np.nditer([x, row, None])
    for a, b, out in it:
        out[...] = a - b
    return it.operands[2]


@case(*(lambda k=k: (table(), k) for k in range(4)), native=False)
def nditer_raises_as_numpy_does(x, k):
    it = np.nditer(x, ["multi_index"])
    for v in it:
        x[it.multi_index] += 1
        if k == 0:
            v[...] = 0
    if k == 1:
        return it.multi_index
    if k == 2:
        np.nditer([x[:1], x], op_flags=["readwrite"])
    it.close()
    return it.operands


@case(*(lambda i=i: (np.array(4.0), i) for i in (0, -1, 1)), native=False)
def flat_of_an_array_with_no_axes(x, i):
    x.flat[i] += 1
    return x.flat[i], x.flat[:]


@case(lambda: (3,), native=False)
def legacy_names_of_random_sample(n):
    np.random.seed(1)
    return np.random.ranf(n), np.random.sample()


@case(lambda: (table(),), native=False)
def nditer_is_closed_by_with(x):
    with np.nditer([x, None], op_flags=[["readonly"], ["writeonly", "allocate"]]) as it:
        for a, out in it:
            out[...] = a * a
        squares = it.operands[1]
    return squares, it.finished
