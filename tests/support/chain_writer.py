"""Writes chains of views and copies that end in a write: where does it show through?"""

import random
from dataclasses import dataclass

import numpy as np

from outcome import LAYOUTS, laid_out
from program_writer import Statement, Written

SMOOTH_STEPS = """
x.T | x.swapaxes(0, -1) | np.moveaxis(x, 0, -1) | x[::-1] | x[..., ::2] | x[1:] | x[..., :k] | x[:k]
x[::k] | x[None] | x[..., None] | x[:, None] | x.sum(0, keepdims=True) | x[None].max(0) | x[..., :1]
x + 1 | x * x[::-1] | x + x[:1] | x[:1] + x[..., :1] | x + x.T.copy().T | x.copy() - x | -x
x[[0, -1]] | x[..., [0, -1]] | x[..., [[0], [0]]] | x[np.ones(len(x), bool)] | np.take(x, [0], -1)
x.copy() | x.copy("K") | x.copy("A") | x.copy("F") | np.copy(x) | np.array(x) | x[..., 1:-1]
np.zeros_like(x) | np.where(x > 2, x, 0) | np.clip(x, 1, 9) | np.cumsum(x, -1) | np.sort(x, 0)
np.concatenate([x, x]) | np.stack([x, x], -1) | np.roll(x, 1, 0) | np.pad(x, 1) | np.diff(x)
np.repeat(x, 2, 0) | np.tile(x, 2) | np.flip(x) | np.array([x, x]) | np.triu(x) | x[..., ::-1]
np.ascontiguousarray(x) | np.asfortranarray(x) | x.reshape(len(x), -1) | x.reshape(*x.shape, 1)
np.broadcast_to(x, (2, *x.shape)) + 1 | np.broadcast_to(x[:1], x.shape) | np.delete(x, 0, 0)
x.T if k > 1 else x | x + 1 if x.sum() > 99 else x.T.copy().T | x.reshape(x.shape[::-1])
z | x + z | x if k > 1 else z | KEPT | KEPT[::-1] * x | np.concatenate([x, z], -1)
np.diagonal(x[None]) | np.array(x, order="A") | np.lib.stride_tricks.sliding_window_view(x, 1, 0)
"""
STEPS = f"""{SMOOTH_STEPS.strip()}
x.astype("f") | np.round(x) | np.broadcast_to(x[:1], x.shape).astype("d") | (x * 1j).real
x.astype("d", order="A", copy=False) | np.full_like(x, 2, order="A") | (x * 1j).imag | x.view()
x @ np.ones((x.shape[-1], 2)) | np.outer(x[:2], [1, 2]) | np.einsum("...i->i...", x) | np.squeeze(x)
np.multiply.outer(x, [1, 2]) | np.where(z > 0, x, z) | np.argsort(x, 0, "stable") | np.abs(x.real)
np.column_stack([x, x]) | np.insert(x, 0, 1, -1) | np.append(x, x, 0) | np.rot90(x) | np.tril(x)
np.take_along_axis(x, np.zeros_like(x, int), 0) | np.compress([1], x, -1) | np.select([x > 0], [x])
np.nan_to_num(x) | np.kron(x, [1, 2]) | np.isin(x, [1]) * 1 | np.meshgrid(x[:1], [1, 2])[0]
np.broadcast_arrays(x, x[:1])[1] | np.maximum.accumulate(x) | np.array(x, ndmin=3)
x.conj() | np.vstack([x, z])
[x, z.T.copy().T][k % 2] | np.require(x, requirements="C") | np.resize(x, (2, 3)) | np.dot(x, 2)
"""
ENDS = """
x.ravel() | x.reshape(-1) | x.T.ravel() | x.T.reshape(-1) | x.ravel("K") | x.ravel("A")
x.reshape(-1, order="F") | np.ascontiguousarray(x) | np.asfortranarray(x) | x.reshape(len(x), -1)
np.asarray(x, order="C") | x.astype(x.dtype, order="F", copy=False) | x.flatten("K") | x.ravel("F")
np.array(x, copy=False, order="C") | np.ascontiguousarray(x[::-1]) | np.asfortranarray(x[..., 1:])
"""
HEADS = [""] * 11 + ["for _ in range(k % 3): "]
SMOOTH_WRITES = "y += 100 | y *= y | x *= 3 | y[::2] = 7 | z *= z | pass"
WRITES = f"{SMOOTH_WRITES} | y += 100 | k = x.flags.c_contiguous, x.flags.writeable, y is x"
ODD_LAYOUTS = ("read-only", "repeated", "misaligned", "overlapping", "interleaved", "swapped")


def options(table):
    return [text for line in table.strip().splitlines() for text in line.split(" | ")]


def oddly_laid_out(array, layout):
    """An array of the same shape, with flags or strides that slicing does not give."""
    if layout == "read-only":
        array = array.copy("F")
        array.flags.writeable = False
        return array
    if layout == "repeated":
        return np.broadcast_to(array[:1].copy(), array.shape)
    if layout == "misaligned":
        records = np.zeros(array.shape, [("flag", "i1"), ("number", array.dtype)], order="F")
        records["number"] = array
        return records["number"]
    if layout == "swapped":
        return array.astype(array.dtype.newbyteorder())
    steps = [1] * array.ndim if layout == "overlapping" else [3, 2, 1][: array.ndim]
    strides = [step * array.itemsize for step in steps]
    return np.ndarray(array.shape, array.dtype, np.resize(array, 40), strides=strides)


def arranged(array, layout):
    return (oddly_laid_out if layout in ODD_LAYOUTS else laid_out)(array, layout)


@dataclass(frozen=True)
class Chain(Written):
    header = "import numpy as np\n\n\ndef program(x, z, k):\n    y = x\n"
    calls = 4
    varied = (0, 1)

    def inputs(self, call, lift=np.asarray):
        """Odd calls keep the layouts of the call before, so that its recording is offered them."""
        rng, kept = random.Random(f"{self.seed} {call}"), random.Random(f"{self.seed} {call // 2}.")
        ndim = random.Random(self.seed).choice([1, 2, 2, 2, 3])
        shape = rng.choices([5, 6] if call == 0 else [0, *[1, 2, 3, 5, 6] * 3], k=ndim)
        layouts = kept.choices(LAYOUTS * 3 + ODD_LAYOUTS * (not self.smooth), k=3)
        if rng.random() < 0.3:
            layouts[0] = rng.choice(LAYOUTS)
        dtype = "d" if self.smooth or call < 2 else kept.choice("dddflhD")
        numbers = np.random.default_rng([self.seed, call]).uniform(-9, 9, [3, *shape])
        numbers = numbers if self.smooth else np.rint(numbers)  # Whole numbers sum in any order.
        x, z, table = map(arranged, map(lift, numbers.astype(dtype)), layouts)
        if call:
            z, table = kept.choice([(z, table), (z, table), (x, table), (x[::-1], table), (z, x)])
        return (x, z, rng.choice([1, 2, 9])), {"KEPT": table}


def generate(seed, smooth=False):
    rng = random.Random(seed)
    steps = rng.sample(options(SMOOTH_STEPS if smooth else STEPS), rng.randint(0, 3))
    lines = [f"{rng.choice(HEADS)}x = {step}" for step in steps]
    lines.append(f"y = {rng.choice(options(ENDS))}")
    lines.append(rng.choice(options(SMOOTH_WRITES if smooth else WRITES)))
    lines.append("return x, y" if smooth else rng.choice(["return x, y, k"] * 3 + ["return y, k"]))
    return Chain(seed, smooth, tuple(map(Statement, lines)))
