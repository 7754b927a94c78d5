"""Writes random programs as `program_writer` does, with `try`, `with`, `match` and errors."""

import contextlib
from dataclasses import dataclass

from program_writer import ARRAYS, HEADER, Program, Statement, Writer

IMPORTS = "import contextlib\nfrom handler_writer import Halving, Refused, require, reversing\n"
CLASSES = ("IndexError", "Refused", "ValueError", "(IndexError, ValueError)", "ArithmeticError")


class Refused(ValueError):
    def __init__(self, code):
        super().__init__(f"code {code}")
        self.code = code


def require(holds, code):
    if not holds:
        raise Refused(code)


class Halving:
    def __init__(self, array, stopped):
        self.array, self.stopped = array, stopped

    def __enter__(self):
        return len(self.array)

    def __exit__(self, cls, error, traceback):
        self.array[: 2 if cls is None else 1] *= 0.5
        return cls is not None and issubclass(cls, self.stopped)


@contextlib.contextmanager
def reversing(array):
    try:
        yield 2
    except IndexError:
        array[:1] += 1
    finally:
        array[...] = array[::-1].copy()


@dataclass(frozen=True)
class Clauses(Statement):
    """A statement with further clauses after its first block."""

    clauses: tuple[Statement, ...] = ()

    def lines(self, indent):
        yield from super().lines(indent)
        for clause in self.clauses:
            yield from clause.lines(indent)


class HandlingProgram(Program):
    header = IMPORTS + HEADER + "    marks = np.ones(3) + t\n"

    @property
    def full_graph(self):
        """Otherwise a clean-up around a loop is left to the Python tier, which is tested too."""
        return self.seed % 3 != 0


def generate(seed, smooth=False):
    writer = HandlerWriter(seed, smooth)
    body = (*writer.block(writer.random.randint(0, 2)), writer.guarded(), *writer.block(1))
    if smooth or writer.chance(0.85):
        handler = Statement(
            "except (ValueError, IndexError, ArithmeticError):", (Statement("marks[2] += t"),)
        )
        body = (Clauses("try:", body, (), (handler,)),)
        del writer.arrays[len(ARRAYS) :]
    ending = Statement("t += marks[0] + 3 * marks[1] + 7 * marks[2]"), writer.final_return()
    return HandlingProgram(seed, smooth, (*body, *ending), writer.dtypes)


class HandlerWriter(Writer):
    def __init__(self, seed, smooth):
        super().__init__(seed, smooth)
        self.may_jump = True  # Not out of a `finally` block.

    def failure(self):
        """A statement that fails in some calls or iterations."""
        return self.either(
            lambda: f"require({self.test()}, {self.integer()})",
            lambda: f"if {self.test()}:\n    raise Refused({self.integer()})",
            lambda: f"marks[{self.integer()} * 2] += t",
            lambda: f"j = int(6 // int({self.integer()} % 3)) % 5" if not self.smooth else "pass",
        )

    def exit(self):
        return super().exit() if self.may_jump else Statement(self.failure())

    def risky(self):
        body = [*self.nested()]
        for _ in range(self.random.randint(1, 2)):
            body.insert(self.random.randint(0, len(body)), Statement(self.failure()))
        return tuple(body)

    def handler(self, classes):
        body = self.nested()
        if classes == "Refused":
            classes, body = "Refused as error", (Statement("j = int(error.code) % 3"), *body)
        if self.chance(0.2):
            body += (Statement(self.pick("raise", f"if {self.test()}:\n    raise")),)
        return Statement(f"except {classes}:", body)

    def attempt(self):
        body, caught = self.risky(), self.random.sample(CLASSES, self.pick(0, 1, 1, 2, 2))
        clauses = [*map(self.handler, caught + ["Exception"] * self.chance(0.2))]
        if clauses and self.chance(0.3):
            clauses.append(Statement("else:", self.nested()))
        if not clauses or self.chance(0.3):
            before, self.may_jump = self.may_jump, False
            clauses.append(Statement("finally:", self.nested()))
            self.may_jump = before
        return Clauses("try:", body, (), tuple(clauses))

    def context(self):
        classes = self.pick(*CLASSES)
        manager = self.pick(
            f"Halving(marks, {classes}) as j",
            f"contextlib.suppress({classes.strip('()')})",
            "reversing(marks) as j",
            f"Halving(marks, {classes}), reversing(marks)",
        )
        return Statement(f"with {manager}:", self.risky())

    def match(self):
        patterns = ["0, _", "1 | 2, 0", "-1, j", "(0, 1) | (1, 0)", f"j, *_ if {self.test()}"]
        chosen = self.random.sample(patterns, 2) + ["_"] * self.chance(0.5)
        cases = tuple(Statement(f"case {pattern}:", self.nested()) for pattern in chosen)
        return Statement(f"match {self.integer()}, {self.integer()} % 2:", cases)

    def guarded(self):
        return self.either(*[self.attempt] * 4, self.context, self.context, self.match)

    def block(self, count):
        block = super().block(count)
        if self.depth < 2 and self.chance(0.4):
            block += (self.guarded(),)
        return block + (Statement(self.failure()),) * (self.depth > 0 and self.chance(0.3))
