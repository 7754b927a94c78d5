"""Writes small NumPy functions at random, and shrinks one that shows a fault.

A length is a Python expression such as `max(n - 1, 0)`, so shapes mostly agree whatever the sizes
of a call are; where they do not, NumPy's error is the expected result. A smooth program holds only
float64 and is there for its gradients. Any other one rounds nowhere that NumPy may round otherwise.
"""

import random
import re
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import numpy as np

from outcome import LAYOUTS, laid_out

ARRAYS = {"a": ("n",), "b": ("n",), "u": ("n", "m"), "v": ("n", "m"), "w": ("m", "n")}
ARRAYS["state.table"] = ("n",)
CHANGES = ("sizes", "layouts", "aliasing", "types")
OTHER_WIDTH = {"d": "f", "f": "d", "e": "f", "l": "i", "i": "l", "h": "b", "b": "h"}
HEADER = """\
import numpy as np


def program(a, b, u, v, w, rows, i, k, s):
    n, m = u.shape
    p = len(rows)
    j = 0
    t = np.float64(0.5)
"""
KINDS = {"b": "b", "i": "i", "u": "i", "f": "f"}


@dataclass(frozen=True)
class Array:
    text: str
    shape: tuple[str, ...]
    kind: str  # "b", "i" or "f"


@dataclass(frozen=True)
class Statement:
    """One line, with the block that it opens. NumPy gets a copy of what stands in «»."""

    line: str
    body: tuple["Statement", ...] = ()
    otherwise: tuple["Statement", ...] = ()

    def lines(self, indent):
        yield from (indent + line for line in self.line.splitlines())
        for statement in self.body:
            yield from statement.lines(indent + "    ")
        if self.otherwise:
            yield from Statement("else:", self.otherwise).lines(indent)


@dataclass(frozen=True)
class Written:
    """A function named `program`. Its `inputs` are the arguments and the globals of each call."""

    seed: int
    smooth: bool
    body: tuple[Statement, ...]
    exact: bool = field(default=False, kw_only=True)  # Its values are checked under `exact=True`.

    full_graph = False

    def source(self, copy_first=False):
        text = self.header + "".join(f"{line}\n" for s in self.body for line in s.lines("    "))
        if not copy_first:
            return text.replace("«", "").replace("»", "")
        model = "def first(x):\n    return x.copy() if isinstance(x, np.ndarray) else x\n"
        return text.replace("«", "first(").replace("»", ")") + model


@dataclass(frozen=True)
class Program(Written):
    dtypes: tuple[str, ...]

    header = HEADER
    calls = 3
    varied = (0, 1, 2, 3, 4)  # The arguments that a smooth one is differentiated by.

    def inputs(self, call, lift=np.asarray):
        """All calls differ in sizes and numbers. The last one has some of `CHANGES` too."""
        rng, chooser = np.random.default_rng([self.seed, call]), random.Random(f"{self.seed}.")
        changes = chooser.sample(CHANGES, chooser.randint(1, 2))
        changes = changes if call == self.calls - 1 else []
        sizes = [0, 1, 1, 2, 2, 3, 3, 4, 5, 8] if "sizes" in changes else [5, 6, 7, 9, 12, 19]
        has_loops = " in range(" in self.source()
        if call == 1 and not self.smooth and not has_loops and self.seed % 3 == 0:
            sizes = [67, 301, 520]  # Enough for vectors, blocks and threads.
        length = dict(zip("nm", rng.choice(sizes, 2).tolist()))
        layouts = chooser.choices(["c"] * 9 + [*LAYOUTS], k=len(ARRAYS))
        layouts = rng.choice(LAYOUTS, len(ARRAYS)) if "layouts" in changes else layouts
        arrays = []
        for dims, dtype, layout in zip(ARRAYS.values(), self.dtypes, layouts):
            if "types" in changes and not self.smooth and rng.random() < 0.5:
                dtype = OTHER_WIDTH.get(dtype, dtype)
            values = rng.uniform(-4, 4, [length[dim] for dim in dims])
            values = values > 0 if dtype == "?" else abs(values) if dtype == "B" else values
            arrays.append(laid_out(lift(values.astype(dtype)), layout))
        if "aliasing" in changes:
            a, b, u, v, w, _ = arrays
            aliases = [(1, a), (1, a[::-1]), (3, u), (3, u[::-1]), (4, u.T), (0, u[:, :1].ravel())]
            for position, alias in chooser.sample([*aliases, (5, a), (5, b[::-1])], 3):
                if (alias.dtype, alias.shape) == (arrays[position].dtype, arrays[position].shape):
                    arrays[position] = alias
        reach = max(min(length.values()), 1)
        rows = rng.integers(-reach, reach, rng.choice(sizes))
        gain = rng.uniform(-2, 2)
        if "types" in changes:
            rows, gain = rows.astype(np.int32), chooser.choice([np.float32, np.float64])(gain)
        state = SimpleNamespace(table=arrays.pop(), steps=int(rng.integers(4)), log=[0.5] * call)
        numbers = int(rng.integers(-3, 4)), int(rng.integers(5)), rng.uniform(-2, 2)
        return (*arrays, rows, *numbers), {"GAIN": gain, "state": state}


def generate(seed, smooth=False):
    writer = Writer(seed, smooth)
    body = writer.block(writer.random.randint(1, 4) if smooth else writer.random.randint(2, 5))
    return Program(seed, smooth, (*body, writer.final_return()), writer.dtypes)


def slices_of(length):
    """The slices of an axis, by the length that they select."""
    return {
        length: [":", ":", ":", "::-1", f"0:{length}"],
        f"max({length} - 1, 0)": ["1:", ":-1", "1:", ":-1", "-2::-1", ":0:-1"],
        f"max({length} - 2, 0)": ["1:-1", "2:", ":-2"],
        f"({length} + 1) // 2": ["::2", "::-2", f":({length} + 1) // 2", f"{length} // 2:"],
        f"min(k, {length})": [":k", f"max({length} - k, 0):"],
    }


class Writer:
    def __init__(self, seed, smooth):
        self.random, self.smooth = random.Random(seed), smooth
        pool = "d" if self.smooth else self.pick("d", "d", "dl", "df", "dfl", "dfeliibhB?")
        self.dtypes = tuple(self.pick(*pool) for _ in ARRAYS)
        self.arrays = [
            Array(name, shape, KINDS[np.dtype(dtype).kind])
            for (name, shape), dtype in zip(ARRAYS.items(), self.dtypes)
        ]
        self.counters, self.names, self.depth, self.loops, self.last = [], 0, 0, 0, None

    def pick(self, *options):
        return self.random.choice(options)

    def either(self, *makers):
        return self.pick(*makers)()

    def chance(self, probability):
        return self.random.random() < probability

    def array(self):
        """Often the same as before, since faults lie where statements touch the same memory."""
        if self.chance(0.55) or self.last not in self.arrays:
            self.last = self.pick(*self.arrays, *self.arrays[len(ARRAYS) :])
        return self.last

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def integer(self):
        base = self.pick("i", "j", "k", "1", "2", "-1", "0", *self.counters * 4)
        other = self.pick("i", "j", "k", "n", "state.steps", "1", "2", "3", *self.counters)
        operator = self.pick("+", "-", "-", "*")
        return self.pick(base, base, f"({base} {operator} {other})", f"({base} // 2)")

    def index(self, length):
        safe = f"{self.integer()} % max({length}, 1)"
        risky = self.integer() if self.chance(0.3) else safe
        return self.pick("0", "-1", safe, f"-1 - {safe}", risky, *self.counters)

    def indices(self, length):
        """An index array of length `p`."""
        return self.pick("«rows»", "«rows[::-1]»", f"(rows + {self.integer()}) % max({length}, 1)")

    def view(self, array, advanced=False):
        """A random subscript of `array`. Only an `advanced` one may select a copy."""
        if advanced and self.chance(0.4):
            rank = self.pick(1, 2)
            text = f"{array.text}[«{self.whole(array.shape[:rank], 'b')}»]"
            return Array(text, (self.name("?"), *array.shape[rank:]), array.kind)
        key, shape = [], []
        for length in array.shape:
            if advanced and self.chance(0.7):
                key.append(self.indices(length))
                shape += ["p"] * ("p" not in shape)
            elif self.chance(0.5 if self.loops else 0.25):
                key.append(self.index(length))
            elif self.chance(0.1):
                key.append(f"{self.integer()}:{self.integer()}:{self.pick('', '', '2', '-1')}")
                shape.append(self.name("?"))
            else:
                selected, options = self.pick(*slices_of(length).items())
                key.append(self.pick(*options))
                shape.append(selected)
        return Array(f"{array.text}[{', '.join(key)}]", tuple(shape), array.kind)

    def fitted(self, array, shape):
        """A subscript of `array` that broadcasts to `shape`, if chance finds one."""
        if self.chance(0.3):
            array = Array(f"{array.text}.T", array.shape[::-1], array.kind)
        key, lengths = [], list(array.shape)
        while len(lengths) > len(shape) and self.chance(0.5):
            key.append(self.index(lengths.pop(0)))
        for position, wanted in enumerate(shape):
            options = slices_of(lengths[0]).get(wanted) if lengths else None
            if wanted == "p" and lengths and not options and len(lengths) <= len(shape):
                options = [self.indices(lengths[0])]
            if options and (len(lengths) >= len(shape) - position or self.chance(0.5)):
                key.append(self.pick(*options))
                lengths.pop(0)
            elif len(lengths) < len(shape) - position:
                key.append("None")
            else:
                return None
        key += map(self.index, lengths)
        return array.text if set(key) == {":"} else f"{array.text}[{', '.join(key)}]"

    def converted(self, text, source, kind):
        if source == kind:
            return text
        if kind == "b":
            return f"({text} {self.pick('>', '<', '>=', '!=')} {self.pick('0', '1', 's')})"
        if kind == "i" and source == "f":
            return f"np.fmin(np.abs({text}), 99).astype(np.{self.pick('int64', 'int32')})"
        return f"({text} * {'1.5' if kind == 'f' else 2})"

    def leaf(self, shape, kind):
        for _ in range(12):
            array = self.array()
            if text := self.fitted(array, shape):
                return self.converted(text, array.kind, kind)
        return self.converted("t", "f", kind)

    def number(self, kind):
        if kind == "b":
            return self.pick("True", "False", "(i > 0)")
        floats = "s", "t", "GAIN", "0.5", "-1.25", "2.0", "0.1"
        return self.integer() if kind == "i" else self.pick(*floats)

    def whole(self, shape, kind):
        """An expression that has exactly this shape."""
        named = [x for x in self.arrays if x.shape == shape]
        if named and self.chance(0.8):
            array = self.pick(*named)
            text = self.converted(array.text, array.kind, kind)
            operator = self.pick("&", "|") if kind == "b" else self.pick("+", "*")
            return self.pick(text, f"({text} {operator} {self.value(shape, kind, 1)})")
        return f"np.broadcast_to({self.value(shape, kind, 1)}, ({', '.join(shape)},))"

    def reduction(self, shape, kind):
        array = self.array()
        if shape and len(array.shape) == 2 and shape[-1] in array.shape:
            axis = f"axis={1 - array.shape.index(shape[-1])}"
        else:
            array, axis = self.view(array, self.chance(0.3)), ""
        text = self.converted(array.text, array.kind, kind)
        if kind == "b":
            return f"np.{self.pick('any', 'all')}({text}, {axis})"
        if self.chance(0.3):
            return f"np.{self.pick('max', 'min')}({text}, initial=1, {axis})"
        if kind == "i":
            return f"np.{self.pick('sum', 'sum', 'count_nonzero', 'argmax')}({text}, {axis})"
        exact = f"np.rint(np.fmax(np.fmin({text}, 9), -9) * 4), dtype=float"
        return f"(np.sum({text if self.smooth else exact}, {axis}) / 32)"

    def value(self, shape, kind, depth=2):
        """A NumPy expression that broadcasts to `shape`."""
        if not depth or self.chance(0.3):
            return self.reduction(shape, kind) if self.chance(0.1) else self.leaf(shape, kind)
        x = self.value(shape, kind, depth - 1)
        y = self.number(kind) if self.chance(0.35) else self.value(shape, kind, depth - 1)
        if self.chance(0.1):
            return f"np.where({self.value(shape, 'b', depth - 1)}, {x}, {y})"
        if kind == "b":
            left, right = self.leaf(shape, "f"), self.value(shape, "f", depth - 1)
            return self.pick(f"({x} & {y})", f"({x} ^ {y})", f"(~{x})", f"({left} < {right})")
        if shape and self.chance(0.08) and not any("?" in length for length in shape):
            whole = self.whole(shape, kind)
            return self.pick(f"np.cumsum({whole}, axis=0)", f"np.roll({whole}, i, axis=-1)")
        options = ["({} + {})", "({} - {})", "({1} - {0})", "({} * {})", "np.maximum({}, {})"]
        if kind == "i":
            options += ["({} // {})", "({} % {})", "({} & {})", "(-{})"]
        else:
            options += ["({1} / (abs({0}) + 1))", "np.sqrt(abs({}) + 1)", "(-{})"]
            options += ["np.sin({})", "np.tanh({})"] * self.smooth
        return self.pick(*options).format(x, y)

    def stored(self, target):
        if self.chance(0.15):
            return self.number(target.kind)
        kind = "i" if target.kind == "f" and not self.smooth and self.chance(0.1) else target.kind
        return self.value(target.shape, kind, self.pick(0, 1, 2, 2))

    def operator(self, kind):
        return self.pick(*{"b": "&|^", "i": "++-*^", "f": "++-*"}[kind])

    def assignment(self):
        target = self.view(self.array(), self.chance(0.35))
        operator = self.pick("", self.operator(target.kind))
        return f"{target.text} {operator}= «{self.stored(target)}»"

    def masked_write(self):
        x = self.array()
        same = [y for y in self.arrays if y.shape == x.shape]
        mask, y = self.name("mask"), self.pick(*same)
        between = f"{self.assignment()}\n" * self.chance(0.3)
        value = self.converted(f"{y.text}[{mask}]", y.kind, x.kind)
        value = self.pick(value, f"{value} {self.operator(x.kind)} {self.number(x.kind)}")
        operator = self.pick("", self.operator(x.kind))
        return (
            f"{mask} = {self.whole(x.shape, 'b')}\n{between}{x.text}[«{mask}»] {operator}= {value}"
        )

    def function_write(self):
        x = self.array()
        value, mask = f"«{self.stored(x)}»", f"«{self.whole(x.shape, 'b')}»"
        rows = Array(x.text, ("p", *x.shape[1:]), x.kind)
        ufunc = self.pick("add", "add", "maximum", "multiply")
        return self.pick(
            f"{x.text} {self.operator(x.kind)}= {value}",
            f"np.{ufunc}.at({x.text}, {self.indices(x.shape[0])}, «{self.stored(rows)}»)",
            f"np.{ufunc}({value}, {self.stored(x)}, out={x.text})",
            f"np.{ufunc}({x.text}, {value}, out={x.text}, where={mask})",
            f"np.copyto({x.text}, {value}, where={mask})",
            f"np.putmask({x.text}, {mask}, {self.number(x.kind)})",
            f"{x.text}.fill({self.value((), x.kind, 1)})",
            f"{x.text}.flat[{self.index(x.shape[0])}] = {self.value((), x.kind, 1)}",
        )

    def definition(self):
        """A new name for a view or for a new array."""
        array, name = self.array(), self.name("x")
        part = self.view(array, self.chance(0.2))
        if not part.shape or any("?" in length for length in part.shape):
            part = Array(f"{array.text}.T", array.shape[::-1], array.kind)
        if self.chance(0.5):
            combined = f"{part.text} {self.operator(part.kind)} {self.stored(part)}"
            fresh = self.pick(combined, f"{part.text}.copy()", f"np.zeros_like({part.text})")
            part = replace(part, text=fresh)
        elif len(part.shape) == 2 and self.chance(0.3):
            flat = self.pick("ravel()", "reshape(-1)")
            part = Array(f"{part.text}.{flat}", (f"({' * '.join(part.shape)})",), part.kind)
        self.arrays.append(replace(part, text=name))
        return f"{name} = {part.text}"

    def rebinding(self):
        x = self.array()
        y = self.pick(*[y for y in self.arrays if (y.shape, y.kind) == (x.shape, x.kind)])
        combined = f"{x.text} {self.operator(x.kind)} {self.stored(x)}"
        options = [f"({combined}).astype({x.text}.dtype)", f"{x.text}[::-1]", f"{x.text}.copy()"]
        if len(set(self.dtypes)) == 1 and self.chance(0.5):
            return self.pick(f"{x.text}, {y.text} = {y.text}, {x.text}", f"{x.text} = {y.text}")
        return f"{x.text} = {self.pick(*options)}"

    def scalar(self):
        return self.either(
            lambda: f"t = np.float64({self.value((), 'f')})",
            lambda: f"t += {self.reduction((), 'f')}",
            lambda: f"s = float({self.value((), 'f', 1)})",
            lambda: f"j = int({self.value((), 'i', 1)}) % 5 - 1",
            lambda: f"j = ({self.integer()} + j) % 7 - 2",
        )

    def store(self):
        return self.pick(
            f"state.steps = (state.steps + {self.integer()}) % 4",
            f"state.log.append(float({self.value((), 'f', 1)}))",
            f"state.latest = {self.array().text}",
        )

    def element(self):
        x = self.array()
        target = f"{x.text}[{', '.join(map(self.index, x.shape))}]"
        return f"{target} {self.pick('', self.operator(x.kind))}= {self.value((), x.kind)}"

    def test(self):
        comparison = self.pick("<", "<=", ">", "==", "!=")
        return self.either(
            lambda: f"{self.integer()} {comparison} {self.integer()}",
            lambda: self.value((), "b", 1),
            lambda: self.reduction((), "b"),
            lambda: f"{self.test()} {self.pick('and', 'or', 'and not')} {self.test()}",
        )

    def exit(self):
        options = ["break", "continue"] * 2 * bool(self.loops) + [f"return t, {self.returned()}"]
        options += ["raise ArithmeticError(j)"] * (not self.smooth)
        return Statement(f"if {self.test()}:", (Statement(self.pick(*options)),))

    def branch(self):
        test, then = self.test(), self.nested()
        return Statement(f"if {test}:", then, self.nested() if self.chance(0.5) else ())

    def loop(self):
        counter, length = self.name("c"), self.pick("n", "m", "min(n, m)")
        span = self.pick("k", "k", "3", length, f"1, {length} - 1", f"{length} - 1, -1, -2", "i, k")
        line, start = f"for {counter} in range({span}):", ()
        if self.chance(0.2):
            line = f"{counter} = -1\nwhile {counter} < k and ({self.test()}):"
            start = (Statement(f"{counter} += 1"),)
        self.counters.append(counter)
        self.loops += 1
        body = self.nested()
        self.loops -= 1
        self.counters.pop()
        return Statement(line, (*start, *body))

    def nested(self):
        visible, self.depth = len(self.arrays), self.depth + 1
        body = self.block(self.random.randint(1, 3))
        self.arrays, self.depth = self.arrays[:visible], self.depth - 1
        return body

    def block(self, count):
        simple = [self.assignment] * 4 + [self.definition] * 2 + [self.function_write] * 2
        simple += [self.masked_write, self.rebinding, self.scalar]
        simple += [self.store] * (not self.smooth)
        simple += [self.element] * (1 + 3 * self.loops)
        compound = [self.exit] + [self.branch, self.loop, self.loop] * (self.depth < 2)
        made = (self.either(*simple, *compound) for _ in range(count))
        return tuple(s if isinstance(s, Statement) else Statement(s) for s in made)

    def returned(self):
        return ", ".join(ARRAYS) if self.smooth else "a, u"

    def final_return(self):
        if self.smooth:
            return Statement(f"return t + s, {self.returned()}")
        return Statement(f"return t, s, j, {', '.join(x.text for x in self.arrays)}")


def smaller(block):
    """The block without one statement, or with a statement's body in its place, at any depth."""
    for k, statement in enumerate(block):
        if re.fullmatch(r"c\d+ \+= 1", statement.line):  # A `while` would not end without it.
            continue
        options = [(), statement.body, statement.otherwise][: 3 if statement.body else 1]
        options += [(replace(statement, body=body),) for body in smaller(statement.body) if body]
        options += [(replace(statement, otherwise=b),) for b in smaller(statement.otherwise)]
        yield from ((*block[:k], *option, *block[k + 1 :]) for option in options)


def shrink(program, fails):
    """A program for which `fails` still holds, and from which no statement can be dropped."""
    while True:
        candidates = (replace(program, body=body) for body in smaller(program.body))
        if (found := next(filter(fails, candidates), None)) is None:
            return program
        program = found
