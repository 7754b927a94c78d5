"""Hypothesis strategies for subscripts.

A `Form` is what a compilation depends on: the statement, dtypes, ranks, layouts and the kinds of
item in the key. A call of that form adds what is passed at run time: shapes, numbers and contents.
"""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from outcome import LAYOUTS, laid_out

DTYPES = [np.dtype(code) for code in "dfl?bhiBHILeFD"]
INDEX_DTYPES = [np.dtype(code) for code in "libhBHIL"]
SPECIAL = {
    "b": [False, True],
    "i": [0, 1, -1, 7, 127, 128, -129, 256, 70000, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)],
    "f": [0.0, -0.0, 1.0, 2.5, -0.75, 0.1, 300.5, -200.0, 1e5, 1e300, np.inf, -np.inf, np.nan],
    "c": [0j, 1 + 0j, 2.5 - 1j, 0.1j, complex(np.inf, -0.0)],
}


def read(x, key, value):
    return x[key]


def write(x, key, value):
    x[key] = value


def add(x, key, value):
    x[key] += value


def subtract(x, key, value):
    x[key] -= value


def floor_divide(x, key, value):
    x[key] //= value


def exclusive_or(x, key, value):
    x[key] ^= value


def add_at(x, key, value):
    np.add.at(x, key, value)


def subtract_at(x, key, value):
    np.subtract.at(x, key, value)


def equal_at(x, key, value):
    np.equal.at(x, key, value)


def negative_at(x, key, value):
    np.negative.at(x, key)


STATEMENTS = {
    "read": [read],
    "write": [write],
    "augmented": [add, add, add, subtract, subtract, floor_divide, exclusive_or],
    "at": [add_at, add_at, add_at, subtract_at, equal_at, negative_at],
}


@dataclass(frozen=True)
class Item:
    """One item of a key, or a value. `given` tells which of start, stop and step a slice has."""

    kind: str
    dtype: np.dtype = DTYPES[0]
    ndim: int = 0
    layout: str = "c"
    given: tuple[bool, ...] = ()

    @property
    def axes(self):
        """How many axes of the array it uses up."""
        if "mask" in self.kind:
            return self.ndim
        return self.kind not in ("newaxis", "ellipsis", "flag")


@dataclass(frozen=True)
class Form:
    statement: object
    array: Item
    key: tuple[Item, ...]
    bare: bool  # A key of one item is not wrapped in a tuple.
    value: Item


def rarely(draw, one_in=25):
    return draw(st.integers(0, one_in)) == one_in // 2


def items(kind, dtypes=DTYPES[:1], ranks=(0,), **more):
    pick = st.sampled_from
    return st.builds(Item, st.just(kind), pick(dtypes), pick(ranks), pick(LAYOUTS), **more)


SLICES = items("slice", given=st.tuples(*[st.booleans()] * 3))
KEY_ITEMS = st.sampled_from(
    [
        *[SLICES] * 6,
        *[items("int")] * 3,
        *[items("indices", INDEX_DTYPES, (1, 1, 1, 2, 0))] * 4,
        *[items("mask", ranks=(1, 1, 2, 3, 0))] * 2,
        items("scalar", INDEX_DTYPES),
        items("list", ranks=(1, 1, 2)),
        items("mask list", ranks=(1,)),
        *map(items, ("newaxis", "ellipsis", "flag")),
    ]
).flatmap(lambda strategy: strategy)


@st.composite
def forms(draw, statements):
    key = draw(st.lists(KEY_ITEMS, min_size=0 if rarely(draw) else 1, max_size=4))
    if rarely(draw, 60):
        key.append(draw(items("indices", DTYPES[:1], (0, 1)) | items("scalar")))
    spare = -1 if rarely(draw) else draw(st.sampled_from([0, 0, 1, 2]))
    ndim = max(sum(item.axes for item in key) + spare, 0)
    statement = draw(st.sampled_from(statements))
    locked = rarely(draw) and statement not in STATEMENTS["at"]  # NumPy's `at` would write it.
    array = draw(items("read-only" if locked else "array", DTYPES, (ndim,)))
    dtypes = [array.dtype] if draw(st.booleans()) else DTYPES
    kinds = ["array", "array", "scalar", "overlapping", "python", "list"]
    if statement in STATEMENTS["at"] and array.dtype.kind in "iu":
        # Steps in floats would be cast back, which is unspecified once they leave the range.
        dtypes = [dtype for dtype in dtypes if np.result_type(dtype, array.dtype).kind in "iu"]
        kinds = kinds[: 4 if array.dtype == np.uint64 else None]
    kind = draw(st.sampled_from(kinds))
    value = draw(items(kind, dtypes, (1, 1, 2, 0, 3)))
    return Form(statement, array, tuple(key), draw(st.booleans()), value)


def contents(rng, shape, dtype, tame):
    """`tame` numbers fit every dtype: what a cast makes of other floats is unspecified."""
    count = int(np.prod(shape))
    values = rng.integers(0, 400, count) / 4
    if dtype.kind == "b":
        return (values < 50).reshape(shape)
    values = (values + 1j * values[::-1] if dtype.kind == "c" else values).astype(dtype)
    if not tame:
        with np.errstate(all="ignore"):
            special = rng.choice(SPECIAL[dtype.kind.replace("u", "i")], count).astype(dtype)
        values = np.where(rng.random(count) < 0.3, special, values)
    return values.reshape(shape)


LENGTHS = st.sampled_from([3, 2, 5, 4, 6, 3, 2, 5, 7, 9, 1, 1, 0])
BOUNDS = st.sampled_from([*range(-10, 11), 0, 1, -1, 2, 2**63 - 1, -(2**63), 2**40])
STEPS = st.sampled_from([1, -1, 2, -2, 3, -3] * 4 + [7, -9, 0, 2**63 - 1, -(2**63)])


def key_item(draw, rng, item, lengths, common):
    """`lengths` are those of the axes from this item's on; index arrays broadcast to `common`."""
    if item.kind in ("newaxis", "ellipsis", "flag"):
        return {"newaxis": None, "ellipsis": ...}.get(item.kind, rng.random() < 0.8)
    if item.kind == "slice":
        parts = zip(item.given, (BOUNDS, BOUNDS, STEPS))
        return slice(*(draw(part) if given else None for given, part in parts))
    lengths = [*lengths, 1, 1, 1]
    if "mask" in item.kind:
        shape = [n + (rng.random() < 0.02) for n in lengths[: item.ndim]]
        mask = np.zeros(shape, bool)
        count = common[-1] if rng.random() < 0.7 else rng.integers(mask.size + 1)
        mask.flat[rng.permutation(mask.size)[:count]] = True
        return mask.tolist() if item.kind == "mask list" else laid_out(mask, item.layout)
    shape = [1 if rng.random() < 0.2 else n for n in common[len(common) - item.ndim :]]
    reach = max(lengths[0], 1) + 2 * (rng.random() < 0.05)
    indices = np.asarray(rng.integers(0 if item.dtype.kind == "u" else -reach, reach, shape))
    if item.kind in ("int", "list"):
        return indices.tolist()
    indices = laid_out(indices.astype(item.dtype), item.layout)
    return indices[()] if item.kind == "scalar" else indices


def value_for(rng, form, x, key):
    """Mostly one that broadcasts to what the key selects."""
    item = form.value
    try:
        selected = (1, 1, 1, *np.shape(x[key]))
    except (IndexError, ValueError, OverflowError):
        selected = (1, 1, 1)
    shape = [1 if rng.random() < 0.2 else n for n in selected[len(selected) - item.ndim :]]
    shape = [n + (rng.random() < 0.02) for n in shape]
    if item.kind == "overlapping" and x.ndim >= item.ndim:
        steps = rng.choice([1, -1], x.ndim)
        corner = x[(*(slice(None, None, step) for step in steps), ...)]
        if x.size:
            return corner[(*[0] * (x.ndim - item.ndim), *map(slice, shape), ...)]
    if item.kind == "python":
        numbers = SPECIAL[item.dtype.kind.replace("u", "i")]
        return numbers[rng.integers(len(numbers))]
    tame = item.dtype.kind in "fc" and x.dtype.kind in "iu"
    values = contents(rng, () if item.kind == "scalar" else shape, item.dtype, tame)
    if item.kind == "list":
        return (values // 2 if item.dtype == np.uint64 else values).tolist()
    return values[()] if item.kind == "scalar" else laid_out(values, item.layout)


@dataclass
class Call:
    """Makes the same arguments in new memory each time that it is called."""

    form: Form
    shape: tuple[int, ...]
    key: object
    seed: int

    def __call__(self):
        rng, array = np.random.default_rng(self.seed), self.form.array
        x = laid_out(contents(rng, self.shape, array.dtype, tame=False), array.layout)
        value = None if self.form.statement is read else value_for(rng, self.form, x, self.key)
        x.flags.writeable = array.kind != "read-only"
        return x, self.key, value


@st.composite
def calls(draw, form):
    shape = [draw(LENGTHS) for _ in range(form.array.ndim)]
    while np.prod(shape) > 5000:
        shape[np.argmax(shape)] //= 2
    common, seed = (draw(LENGTHS), draw(LENGTHS)), draw(st.integers(0, 2**32))
    rng, axis, key = np.random.default_rng([seed, 1]), 0, []
    for item in form.key:
        key.append(key_item(draw, rng, item, shape[axis:], common))
        skipped = max(len(shape) - sum(other.axes for other in form.key), 0)
        axis += skipped if item.kind == "ellipsis" else item.axes
    return Call(form, tuple(shape), key[0] if form.bare and len(key) == 1 else tuple(key), seed)


def copied_first(statement):
    """The statement on copies in C order: NumPy leaves open what else it would do."""

    def fresh(value):
        if isinstance(value, tuple):
            return tuple(map(fresh, value))
        return value.copy() if isinstance(value, np.ndarray) else value

    return lambda x, key, value: statement(x, fresh(key), fresh(value))
