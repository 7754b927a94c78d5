"""Writes functions at random in which nearly every step rounds, to be run with `exact=True`."""

import random
from dataclasses import dataclass

import numpy as np

from outcome import LAYOUTS, laid_out
from program_writer import Statement, Written

HEADER = """\
import math

import numpy as np


def program(u, v, a, s, x):
    out = []
"""
_ANY = "exp sin cos tan sinh cosh tanh log sqrt square reciprocal abs sign log1p arctan".split()
_REAL = "exp2 expm1 log2 log10 cbrt arcsinh".split()
_MATH = "exp sin cos tan tanh atan asinh cbrt expm1".split()
_EXPONENTS = "2 2.0 3 0.5 -1 1 1.5 -2.5 x s".split()
_SIZES = [(1, 1), (1, 9), (7, 1), (2, 3), (5, 8), (3, 131), (300, 7), (2, 8200), (130, 129)]
_TOTALS = "sum sum sum mean mean var std prod nansum nanmean linalg.norm trapezoid".split()


@dataclass(frozen=True)
class Rounding(Written):
    header = HEADER
    calls = 3

    def inputs(self, call):
        rng, chooser = (
            np.random.default_rng([self.seed, call]),
            random.Random(f"{self.seed} {call}"),
        )
        dtype = np.dtype(random.Random(self.seed).choice("ddddfffDDFe"))
        n, m = chooser.choice(_SIZES[3 * (call == 0) :])

        def data(*shape):
            values = rng.uniform(0.1, 2, shape)
            values = (
                values * np.exp(1j * rng.uniform(-1, 1, shape)) if dtype.kind == "c" else values
            )
            array = np.asarray(values).astype(dtype)
            return laid_out(array, chooser.choice(LAYOUTS)) if call == 2 and shape else array

        scalar = chooser.choice([2, 0.5, data()]) if call else data()
        return (data(n, m), data(n, m), data(m), dtype.type(scalar), 0.5 + 0.75 * call), {}


class _Writer(random.Random):
    def of(self, *forms, depth):
        """One of the forms, with a matrix, a vector or a number for each M, V or N in it."""
        makers = {"M": self.matrix, "V": self.vector, "N": self.number}
        return "".join(makers[c](depth - 1) if c in makers else c for c in self.choice(forms))

    def elementwise(self, own, others, depth):
        other, exponent = self.choice(others), self.choice([*_EXPONENTS, own])
        binary = self.choice(["hypot", "arctan2", "logaddexp", "power", "maximum"])
        return self.of(
            f"np.{self.choice(_ANY)}({own})",
            f"np.{self.choice(_ANY)}({own})",
            f"np.{self.choice(_REAL)}(abs({own}))",
            f"np.{binary}(abs({own}), abs({other}))",
            f"({own} {self.choice('**/+-')} {other})",
            f"({other} {self.choice('**/+-')} {own})",
            f"({own} * {own})",
            f"({own} ** {exponent})",
            f"np.power({own}, {exponent})",
            depth=depth,
        )

    def matrix(self, depth):
        if depth <= 0:
            return self.choice(["u", "v", "u", "v", "u[::-1]", "v[:, ::-1]", "u.copy('F')"])
        return self.elementwise("M", "MMVN", depth)

    def vector(self, depth):
        if depth <= 0:
            return self.choice(["a", "a", "a[::-1]", "u[0]", "v[-1]"])
        if self.random() < 0.3:
            total = self.choice(_TOTALS)
            return self.of(f"np.{total}(M, axis=0)", "(u[:, 0] @ M)", depth=depth)
        return self.elementwise("V", "VVN", depth)

    def number(self, depth):
        if depth <= 0:
            return self.choice(
                ["s", "x", "a[0]", "a[-1].item()", "u[0, 0]", "0.3", "(0.3 + x * 1j)"]
            )
        if self.random() < 0.5:
            total = self.choice(_TOTALS[:-1])
            return self.of(
                f"np.{total}(M)",
                f"np.{total}(V[::2])",
                "M[1:, 1:].sum()",
                "np.dot(V, V)",
                "V[a.real > 1].sum()",
                f"math.{self.choice(_MATH)}(abs(N) % 9)",
                depth=depth,
            )
        return self.elementwise("N", "N", depth)

    def statement(self):
        return self.of(
            "out.append(M)",
            "out.append(V)",
            "out.append(N)",
            "out.append(N)",
            f"out.append(np.{self.choice(_TOTALS)}(M, axis=1))",
            "out.append(np.cumsum(M, 1) * np.cumprod(V))",
            "w = +M; w *= M; out.append(w)",
            "w = +M; w[u.real > 1] **= 2; w[0] *= w[-1]; out.append(w)",
            "w = +V; w[a.real > 1] = np.exp(w[a.real > 1]) * N; out.append(w)",
            "out.append(np.array([np.exp(y) * y**2 for y in V[:9]]))",
            depth=self.randint(2, 3),
        )


def generate(seed):
    writer = _Writer(seed)
    lines = [writer.statement() for _ in range(3)]
    return Rounding(seed, False, tuple(map(Statement, [*lines, "return tuple(out)"])), exact=True)
