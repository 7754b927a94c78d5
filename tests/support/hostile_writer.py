"""Puts hostile Python and failing speculations at random places in the generated programs.

The functions in `PYTHON` have no source, so each call of one is a graph break. They change all that
a program may rely on. Whether one acts depends on `state.clock`, which the program cannot foresee.
"""

import random
import re
from dataclasses import dataclass, replace

import numpy as np

import program_writer
from program_writer import Program, Statement

PYTHON = """
def note(*values):
    state.notes.append(repr(values))
def rebind():
    global GAIN
    GAIN = [-GAIN, int(GAIN), np.float32(GAIN)][len(state.notes) % 3]
def retype():
    state.steps = np.int64(state.steps) if type(state.steps) is int else int(state.steps) + 1
def replace_table():
    state.table = state.table[::-1].copy()
def keep(thing):
    state.kept = thing
def spoil():
    if isinstance(state.kept, np.ndarray):
        state.kept[...] = np.roll(state.kept, 1)
    elif isinstance(state.kept, list) and len(state.kept) < 50:
        state.kept.append(1.5)
    elif state.kept is not None and hasattr(state.kept, "level"):
        state.kept.level += 1
def thin(items):
    del items[len(items) // 2 : len(items) // 2 + 1]
def draw():
    return state.rng.random()
def vary(number):
    state.notes.append("vary")
    return [number, number, float(number), number, np.float64(number)][len(state.notes) % 5]
def same(thing):
    return thing
def fail():
    raise KeyError(len(state.notes))
def again(*args):
    if not state.is_inside:
        state.is_inside = True
        try:
            state.notes.append(repr(np.shape(itself(*args)[0])))
        finally:
            state.is_inside = False
def lazily(items):
    for item in items:
        state.clock += 1
        yield item
"""
HELPERS = f"""\
import numpy as np

exec({PYTHON!r})


class Gauge:
    def __init__(self):
        self.level, self.past = 0, []

    def read(self, x):
        self.level += 1
        if due(3):
            note(self.level)
        return x + self.level


class Section:
    def __enter__(self):
        state.clock += 1

    def __exit__(self, kind, *_):
        note(kind is None)
        return kind is KeyError


def due(period):
    state.clock += 1
    return state.clock % period == 0


def through(x):
    if due(4):
        note(state.clock)
    return x


def writing(x, y):
    x[:1] = 1
    for _ in range(2):
        if due(5):
            spoil()
    return y


def huge(x):
    state.clock += 1
    power = (state.clock % 7 + 2) ** (state.clock % 5 * 9)
    return x if power % 2 else x


def ticks(count):
    try:
        for tick in range(count):
            if due(3):
                note(tick)
            yield tick
    finally:
        state.clock += 2
"""
OPENING = "items, gauge, z, big = [0.5, 1.5, 2.5], Gauge(), 0.25, 1"
HOSTILE = """
note(j, z)
note((a + 0).tolist(), items)
rebind()
retype()
replace_table()
keep(a)
keep(u[::2])
keep(items)
keep(gauge)
keep(state.log)
spoil()
spoil()
thin(items)
thin(state.log)
z = z + draw()
z = vary(z)
j = int(vary(j))
a = same(a)
label = same("x") * 2; note(label)
fail()
again(a.copy(), b.copy(), u.copy(), v.copy(), w.copy(), rows, i, k, s)
""".strip().splitlines()
ORDINARY = """
z = z + GAIN * state.steps
z = z * 0.5 + state.rng.random()
items.append(z)
state.log.append(z)
gauge.past.append(j)
z = z + len(items) + gauge.level + len(state.log)
big = big * 1000003 + j
big = (state.clock % 5 + 2) ** (state.clock % 4 * 12)
z = gauge.read(z) * 0.5 + gauge.read(gauge.level)
z = z * 0.5 + through(z) if due(2) else through(0.5) - z
z = z + (due(2) and through(1.5) or huge(2.5))
gauge.level += through(1) + huge(1)
items[0] += through(0.5) + writing(b, 1)
z = z + float((a * 1)[:1].sum()) + writing(a, z) * 0.5 + float(a[:1].sum())
z = z + sum(through(x) for x in items[:3])
z = (z - 3.0) ** 0.5; z = abs(z)
scale = lambda x: x * 0.5 + gauge.level; z = scale(through(z))
""".strip().splitlines()
BLOCKS = """
for x{n} in items[:4]:
for x{n} in reversed(items[:3]):
for e{n}, x{n} in enumerate(zip(rows[:3], range(5)), 1):
for x{n} in ticks(3):
for x{n} in lazily(range(3)):
for x{n} in range(4):
for x{n} in range(40):|if x{n} % 16 == 3:
for e{n}, x{n} in enumerate(items):|if e{n} > 5: break|if e{n} % 2:
while c9{n} < 3 and not due(7):
with Section():
try:
if due(2):
if not due(5):
""".strip().splitlines()
ENDINGS = ("except KeyError as e:\n    note(e.args, j, z)", "finally:\n    note(z, j, items)")
OPERAND = re.compile(r"(?<=[-+*(,] )(s|t|GAIN|k)\b(?! =)")


@dataclass(frozen=True)
class Hostile(Program):
    header = HELPERS + program_writer.HEADER + f"    {OPENING}\n"

    def inputs(self, call):
        args, outside = super().inputs(call)
        state = outside["state"]
        state.clock, state.notes, state.kept, state.is_inside = call, [], None, False
        state.rng = np.random.default_rng(call)
        return args, outside


def generate(seed):
    base, writer = program_writer.generate(seed), Writer(seed)
    *body, last = base.body
    body = body[: seed % 3]  # Each graph break makes the recording of all the rest slower.
    last = Statement("return t, s, j, a, b, u")
    last = Statement(f"{last.line}, z, big % 1000003, np.array(items), gauge.level, GAIN")
    return Hostile(
        seed,
        False,
        (*writer.infested(body, 0), *writer.enclosed(writer.some(1)), last),
        base.dtypes,
    )


class Writer:
    def __init__(self, seed):
        self.random, self.count = random.Random(f"hostile {seed}"), 0

    def infested(self, block, depth):
        """The block with new statements between its own, some of which go into new blocks."""
        made = []
        for statement in block:
            made += self.extras(depth)
            is_counter = re.fullmatch(r"c\d+ (\+)?= [01]|break|continue", statement.line)
            changed = replace(
                statement,
                line=OPERAND.sub(self.wrapped, statement.line),
                body=self.infested(statement.body, depth + 1) if statement.body else (),
                otherwise=self.infested(statement.otherwise, depth + 1)
                if statement.otherwise
                else (),
            )
            is_write = re.match(r"[\w.]+\[", statement.line) and not is_counter
            is_moved = is_write and depth < 2 and self.random.random() < 0.4
            made += self.enclosed((changed, *self.extras(depth + 1))) if is_moved else [changed]
        return tuple(made)

    def wrapped(self, match):
        return self.random.choice([match[0]] * 3 + [f"through({match[0]})", f"huge({match[0]})"])

    def extras(self, depth):
        made = []
        while self.random.random() < (0.48 if depth < 3 else 0.2):
            kind = self.random.random()
            if kind < 0.3 and depth < 3:
                made += self.enclosed(self.some(depth + 1))
            else:
                made.append(self.simple())
        return made

    def some(self, depth):
        return (*self.extras(depth), self.simple(), *self.extras(depth + 1))

    def simple(self):
        if self.random.random() < 0.5:
            return Statement(self.random.choice(ORDINARY))
        line = self.random.choice(HOSTILE)
        period = self.random.choice([7, 11] if line == "fail()" else [0, 0, 2, 3, 5])
        return Statement(f"if due({period}):", (Statement(line),)) if period else Statement(line)

    def enclosed(self, body):
        self.count += 1
        first, *inner = self.random.choice(BLOCKS).format(n=self.count).split("|")
        start = [Statement(f"c9{self.count} = 0")] * first.startswith("while")
        body = (*[Statement(f"c9{self.count} += 1")] * len(start), *body)
        if inner:
            body = (*map(Statement, inner[:-1]), Statement(inner[-1], body))
        ending = [Statement(self.random.choice(ENDINGS))] if first == "try:" else []
        return [*start, Statement(first, body), *ending]
