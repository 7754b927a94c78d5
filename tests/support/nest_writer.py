"""Writes time-stepping programs that mix all the kinds of loop that the optimiser transforms.

Unless `rounds` is set, a program has no operation that may round differently from NumPy's. Its
values stay bounded, so that a wrong element is not hidden among infinities.
"""

import random

import numpy as np

PARAMETERS = "a, b, c, x, y, at, log, steps, failing"


def arguments(seed, rows, columns, steps, failing=-1, layout="dense"):
    """The step `failing` raises, if the program has a statement that can."""
    rng = np.random.default_rng(seed)
    a, b, c = (rng.uniform(-1, 1, (rows, columns)) for _ in range(3))
    if layout == "strided":
        b = np.repeat(b, 2, axis=1)[:, ::2]
    elif layout == "overlapping":
        both = np.concatenate([a, b[:1]])
        a, b = both[:-1], both[1:]
    at = rng.integers(-min(rows, columns), min(rows, columns), columns)
    return a, b, c, *rng.uniform(-1, 1, (2, columns)), at, np.zeros(steps), steps, failing


def _slice(before, after, shift=0):
    return f"{before + shift or ''}:{shift - after or ''}"


class NestWriter:
    def __init__(self, seed, rounds):
        self.random, self.rounds = random.Random(seed), rounds
        self.pick = self.random.choice

    def source(self):
        stencils = [self.window, self.window, self.chain, self.rolled, self.boundary, self.rebound]
        others = [self.masked, self.rows, self.scatter, self.logged, self.vector]
        nests = [self.sweep, self.product, self.row_loop]
        kinds = self.pick([stencils, stencils * 2 + others, stencils + others + nests * 2])
        chosen = self.random.choices(kinds, k=self.random.randint(2, 5))
        if self.random.random() < 0.4:
            chosen.insert(self.random.randint(0, len(chosen)), self.failure)
        lines = [line for write in chosen for line in write()]
        head = [f"def program({PARAMETERS}):", "    n, m = a.shape", "    k = min(n, m, 45)"]
        loop = ["    for t in range(steps):", *(f"        {line}" for line in lines)]
        return "\n".join(["import numpy as np", *head, *loop, "    return a, b", ""])

    def grid(self):
        return self.pick("aabbc")

    def mixed(self, term):
        """A bounded function of a few terms."""
        forms = ["0.5 * {} - 0.25 * {} + 0.25 * {}", "0.3 * ({} + {} + {})", "{} * {}"]
        forms += ["np.maximum({}, -{})", "({} - {}) / 2.5", "np.where({} > 0, {}, 0.5 * {})"]
        forms += ["np.tanh({} + {})", "np.exp(-({} - {}) ** 2)"] * self.rounds
        return self.pick(forms).format(term(), term(), term())

    def margins(self):
        return [(self.pick([0, 1, 1, 1, 2]), self.pick([0, 1, 1, 1, 2])) for _ in range(2)]

    def shifted(self, name, margins):
        cuts = (_slice(low, high, self.random.randint(-low, high)) for low, high in margins)
        return f"{name}[{', '.join(cuts)}]"

    def update(self, target, value):
        forms = ["{0} = {1}", "{0} = {1}", "{0} -= 0.25 * ({0} + {1})", "{0} *= {1}"]
        return self.pick(forms).format(target, value)

    def window(self):
        margins = self.margins()
        value = self.mixed(lambda: self.shifted(self.grid(), margins))
        return [self.update(self.shifted(self.grid(), margins), value)]

    def chain(self):
        first, second = self.margins(), self.margins()
        both = [(p + r, q + s) for (p, q), (r, s) in zip(first, second)]
        stage = self.mixed(lambda: self.shifted(self.grid(), first))
        value = self.mixed(lambda: self.shifted("stage", second))
        return [f"stage = {stage}", self.update(self.shifted(self.grid(), both), value)]

    def rolled(self):
        def term():
            shifts = ["1, 0", "-1, 0", "1, 1", "-1, 1", "(1, -1), (0, 1)", "2, 0", "t, 1"]
            return self.pick([self.grid(), *[f"np.roll({self.grid()}, {self.pick(shifts)})"] * 2])

        return [self.update(f"{self.grid()}[...]", self.mixed(term))]

    def boundary(self):
        edges = ["{0}[0] = {1}[1]", "{0}[-1] = {1}[-2]", "{0}[:, 0] = {1}[:, -2]", "{0}[0] = x"]
        edges += ["{0}[:, -1] = 0.5", "{0}[-1] = {1}[0]", "{0}[n // 2, m // 2] = 0.1 * t"]
        name = self.grid()
        return [self.pick(edges).format(name, self.pick([name, self.grid()])) for _ in range(2)]

    def rebound(self):
        margins = self.margins()
        from_copy = self.mixed(lambda: self.shifted("old", margins))
        return self.pick(
            [
                ["a, b = b, a"],
                ["a, b, c = b, c, a"],
                [f"a, b = {self.mixed(self.grid)}, a"],
                ["b[:] = a"],
                ["old = a.copy()", self.update(self.shifted("a", margins), from_copy)],
                [
                    "new = np.zeros_like(a)",
                    "new[1:-1, 1:-1] = a[2:, 1:-1] * b[1:-1, :-2]",
                    "a = new",
                ],
            ]
        )

    def masked(self):
        name, other = self.grid(), self.grid()
        return self.pick(
            [
                [f"mask = {other} > 0.3", f"{name}[mask] = 0.5 * {other}[mask] - 0.4"],
                [f"{name}[1:-1:2, ::2] = 0.5 * ({name}[:-2:2, ::2] + {other}[2::2, ::2])"],
            ]
        )

    def reduction(self):
        return self.pick(["max", "min", *["mean"] * self.rounds])

    def rows(self):
        name, axis = self.grid(), self.pick([0, 1, 1])
        return [
            f"low = {self.grid()} - {name}.{self.reduction()}(axis={axis}, keepdims=True)",
            f"{name}[:] = low / (1 + np.abs(low).max(axis={axis}, keepdims=True))",
        ]

    def scatter(self):
        name = self.grid()
        return self.pick(
            [
                [f"np.add.at(x, ({name} * m).astype(np.int64) % m, {self.grid()})", "x /= n + 2"],
                [f"np.maximum.at(y, at, {name}[t % n])", f"{name}[at, 0] = y"],
                [f"{name}[at, at[::-1]] *= x"],
                [f"y[:] = {name}[at, at]"],
            ]
        )

    def logged(self):
        change = f"log[t] = np.abs({self.grid()} - {self.grid()}[0]).{self.reduction()}()"
        return [change, *self.pick([[], ["if log[t] < 0.2:", "    break"]])]

    def vector(self):
        value = self.mixed(lambda: self.shifted(self.pick("xy"), [(1, 1)]))
        return [self.update(f"{self.pick('xy')}[1:-1]", value), f"{self.grid()}[:] *= x"]

    def failure(self):
        name = self.grid()
        return self.pick(
            [
                ["if t == failing:", "    raise ValueError(t)"],
                [f"{name}[0, at + (t == failing) * 2 * m * (at > 0)] = 0.25"],
                [f"x[0] = {name}[n * (t == failing), 0]"],
            ]
        )

    def bound(self):
        """In the failing step a scalar loop runs off its arrays, if they are small."""
        return self.pick(["k - 1", "k - 1", "k - 1 + 3 * (t == failing)"])

    def sweep(self):
        def element():
            i, j = self.pick(["i", "i", "i - 1", "i + 1"]), self.pick(["j", "j", "j - 1", "j + 1"])
            return f"{self.pick([name, name, self.grid()])}[{i}, {j}]"

        name, (outer, inner) = self.grid(), self.pick(["ij", "ij", "ji"])
        ranges = [f"1, {self.bound()}"] * 3 + [f"1, {outer}", "k - 2, 0, -1", f"{outer}, k - 1"]
        forms = ["0.3 * ({} + {} + {})", "min({}, {} + 0.1, {} + 0.1)", "{} if {} > 0 else -{}"]
        values = (self.pick(forms).format(element(), element(), element()) for _ in range(2))
        loops = [
            f"for {outer} in range(1, k - 1):",
            f"    for {inner} in range({self.pick(ranges)}):",
        ]
        writes = [f"        {to}[i, j] = {v}" for to, v in zip((name, self.grid()), values)]
        return loops + writes[: self.pick([1, 1, 2])]

    def product(self):
        name, left, right = self.pick(["abc", "cab", "aab", "aaa"])
        term = f"{left}[i, p] * {right}[{self.pick(['p, j', 'j, p'])}] / 64"
        inner = f"for p in range({self.pick(['min(k, 9)', 'min(i, j)', 'j', self.bound()])}):"
        body = self.pick(
            [
                [f"{name}[i, j] *= 0.25", inner, f"    {name}[i, j] += {term}"],
                ["total = 0.0", inner, f"    total -= {term}", f"{name}[i, j] = total"],
            ]
        )
        loops = ["for i in range(min(k, 21)):", f"    for j in range({self.pick(['k', 'i + 1'])}):"]
        return loops + [f"        {line}" for line in body]

    def row_loop(self):
        line = self.pick(["{}[{}]", "{}[{}, 1:]", "{}[:, {}]", "{}[{}, :i]"])
        value = self.mixed(
            lambda: line.format(self.grid(), self.pick(["i", "i - 1", "i + 1", "0"]))
        )
        loop = f"for i in range(1, {self.pick([self.bound(), 'min(n, m) - 1'])}):"
        return [loop, f"    {self.update(line.format(self.grid(), 'i'), value)}"]
