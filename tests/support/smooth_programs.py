"""Random smooth programs that alias, swap, overwrite and branch, to try derivatives on."""

import importlib.util
import random

NAMES = "abcd"
WINDOWS = [["1:", ":-1"], ["2:", "1:-1", ":-2"], ["::2", "1::2", ":4", "4:"], [":", "::-1"]]
INDICES = ["0", "-1", "k % 8", "(3 * k + 1) % 8"]


class Writer:
    """Every array has eight elements; `k` counts on, and `s` is a number."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def number(self):
        array = self.pick(NAMES)
        return self.pick(["s", "0.7", f"{array}[{self.pick(INDICES)}]", f"{array}.mean()"])

    def expression(self, keys, depth=2):
        if not depth:
            return f"{self.pick(NAMES)}[{self.pick(keys)}]"
        x, y = self.expression(keys, depth - 1), self.expression(keys, self.random.randrange(depth))
        forms = [f"np.sin({x})", f"({x} * np.cos({y}))", f"({x} - {y}) / 2", f"np.tanh({x} * {y})"]
        return self.pick([*forms, f"({x} * np.sin({self.number()}))"])

    def simple(self):
        x, y, keys = self.pick(NAMES), self.pick(NAMES), self.pick([*WINDOWS, ["i", "i[::-1]"]])
        assign, whole = self.pick(["=", "+=", "*="]), self.expression([":"])
        return self.pick(
            [
                f"{x}[{self.pick(keys)}] {assign} {self.expression(keys)}",
                f"{x}[{self.pick(keys)}] {assign} {self.expression(keys)}",
                f"{x}[{self.pick(keys)}] = {self.number()}",
                f"{x}[{self.pick(INDICES)}] {assign} np.sin({self.number()})",
                f"{x}[mask] {assign} np.cos({y}[mask])",
                f"np.add.at({x}, i, {self.expression(['i'])})",
                f"{x} {assign} {whole}",
                f"{x} = {whole}",
                f"{x} = np.roll({y}, k)",
                f"{x}, {y} = {y}, {x}",
                f"{x} = {y}{self.pick(['', '[::-1]', '.copy()'])}",
                f"s = np.sin(s * {self.number()})",
                f"kept.append({self.pick([x, whole])})",
                f"{x} = kept[k % len(kept)]{self.pick(['', '.copy()'])}",
                "k += 1",
            ]
        )

    def block(self, depth):
        for _ in range(self.random.randint(2, 5)):
            heads = []
            if depth and self.random.random() < 0.35:
                heads = self.pick([["for _ in range(n):"], ["if k % 2:", "else:"], ["if k % 3:"]])
            for head in heads:
                yield head
                yield from ("    " + line for line in [*self.block(depth - 1), "k += 1"])
            if not heads:
                yield self.simple()

    def source(self):
        body = [
            "i, mask = np.array([5, 1, 5, 2]), np.arange(8) % 3 > 0",
            "c, d, s, k = a * b, np.ones(8), a[0], n",
            "kept = [np.cos(b)]",
            *self.block(1),
            "for _ in range(n):",
            *("    " + line for line in [*self.block(2), "k += 1"]),
            *self.block(1),
            "return np.sum(np.sin(a + 2 * b) * np.cos(c - d + kept[-1])) * s",
        ]
        return "import numpy as np\ndef program(a, b, n):\n" + "".join(f"    {x}\n" for x in body)


def smooth_program(seed, folder):
    """A function of two vectors of eight numbers and a small number of iterations."""
    path = folder / f"program_{seed}.py"
    path.write_text(Writer(seed).source(), encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.program
