"""Code with probes does what Python does, wherever a loop or a function is handed over."""

import contextlib
import io
import sys
import textwrap
import traceback

import cloudpickle
import numpy as np
import pytest

from tostatic.transpiler.probed import nested_codes
from tostatic.transpiler.scripts import handover, probes
from tostatic.transpiler.scripts.loading import with_probes
from tostatic.transpiler.scripts.tracebacks import hide_our_frames


@pytest.fixture
def eager(monkeypatch):
    """A loop is hot after a few iterations."""
    monkeypatch.setattr(probes, "READ_BYTECODE", ())  # Another test may have imported one.
    monkeypatch.setattr(handover, "BACKEND", "reference")
    for name, work in dict(worth=1, wait=0.5, in_all=3, least_run=0, least_call=0).items():
        monkeypatch.setattr(probes.Thresholds, name, work)


class Script:
    def __init__(self, folder, text):
        self.text = "import numpy as np\n" + textwrap.dedent(text)
        (path := folder / "script.py").write_text(self.text, encoding="utf-8")
        self.plain = compile(self.text, str(path), "exec")
        self.probed = with_probes(self.text, self.plain)
        constants = (
            c for code in (self.probed, *nested_codes(self.probed)) for c in code.co_consts
        )
        self.probes = [each for each in constants if isinstance(each, probes.Probe)]

    def run(self, code):
        """The output, the variables and the traceback."""
        self.scope, error = {"__name__": "script"}, ""
        with contextlib.redirect_stdout(io.StringIO()) as output:
            try:
                exec(code, self.scope)
            except Exception as raised:
                hide_our_frames(raised)
                error = "".join(traceback.format_exception(raised)[2:])
        shown = {name: repr(v) for name, v in self.scope.items() if " at 0x" not in repr(v)}
        return output.getvalue(), shown, error

    def check(self):
        """Gives the lines of the loops and the functions that have run as programs."""
        assert self.run(self.plain) == self.run(self.probed)
        return sorted(p.site.line for p in self.probes if p.hot and p.hot.fallback.stats.recordings)


COMPILED = {
    "variables are globals": """
        x, total = np.arange(400.0), 0
        def scaled(v):
            return v * k
        for k in range(len(x)):
            last = scaled(x[k])
            total += last
            if k == 300:
                print(globals()["k"], globals()["total"])
                del last
        class Result:
            value = total
        print(k, eval("total + last"), Result.value)
    """,
    "break skips else": """
        total = 0
        for limit in (500, 10**6):
            for k, (a, b) in enumerate(zip(range(900), np.arange(900)), start=3):
                total += k * a - b
                if k > limit:
                    break
            else:
                print("through", total)
                continue
            print("left", k)
    """,
    "a grid": """
        x = np.zeros((30, 40))
        for i, j in np.ndindex(x.shape):
            x[i, j] = i * j % 7
    """,
    "while with continue": """
        n = odd = 0
        while n < 700:
            n += 1
            if n % 2 == 0:
                continue
            odd += n
    """,
    "an iterator goes on where the loop has left it": """
        items, total = iter(range(1000)), 0
        for a, b in zip(items, items):
            total += (np.full(9, a) * b + a).sum()
            if a > 800:
                break
        print(next(items))
    """,
    "a list grows under its loop": """
        queue = list(range(100))
        for item in queue:
            if len(queue) < 500:
                queue.append(item * 2 + 1)
    """,
    "a handler's name is global, and then gone": """
        def seen():
            return type(error).__name__
        total = 0
        for k in range(600):
            try:
                total += 6000 // (k - 400)
            except ZeroDivisionError as error:
                print(seen())
    """,
    "an error leaves the variables as they were": """
        x, total = np.zeros(500), 0
        try:
            for k in range(600):
                total += k
                x[k] = total
                after = k
        except IndexError:
            print(k, total, after)
    """,
    "a function returns from a loop, under with and try": """
        import contextlib
        def find(n, *, limit):
            total = 0
            with contextlib.nullcontext():
                try:
                    for k in range(n):
                        total += k * k
                        if total > limit:
                            return k
                    else:
                        total = -total
                finally:
                    print(total)
            return total
        print(find(900, limit=10**7))
    """,
    "a function's variables survive an error": """
        def fill(x):
            done = 0
            try:
                while True:
                    x[done] = done * 2.0
                    done += 1
            except IndexError:
                return done, x.sum()
        print(fill(np.zeros(700)))
    """,
    "an endless loop returns": """
        def first(n):
            while True:
                n += 3
                if n % 1000 == 0:
                    return n
        print(first(1))
    """,
    "methods and closures": """
        class Base:
            def rate(self):
                return 0.5
        class Model(Base):
            def __init__(self, steps):
                self.__level = 1.0
                def read():
                    return count
                count = 0
                for _ in range(steps):
                    self.__level += super().rate()
                    count += 1
                print(self.__level, read())
        Model(600)
    """,
    "a function that a library calls": """
        def scaled(factor):
            def energy(x, /, shift=1.0, *rest, power=2, **options):
                "Its docstring stays."
                return float(((x - shift) ** power).sum() * factor)
            return energy
        for f in scaled(2.0), scaled(3.0):
            print(f.__doc__, *map(f, np.arange(40.0).reshape(20, 2)))
    """,
    "a recursion": """
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)
        print(fib(12))
    """,
    "a comprehension": """
        n = 300
        squares = [k * k % 7 for k in range(n)]
    """,
}


@pytest.mark.parametrize("name", COMPILED)
def test_hot_code_is_compiled_and_does_what_python_does(name, eager, tmp_path):
    assert Script(tmp_path, COMPILED[name]).check()


RAISING = {
    "no iterable": "for k in 5:\n    pass",
    "no iterable in an adaptor": "for k in zip([1], 5):\n    pass",
    "from a generator": "def g():\n    yield 1\n    raise KeyError\nfor k in g():\n    pass",
    "a dict that grows": "d = {0: 0}\nfor k in d:\n    d[k + 1] = 0",
    "an ambiguous test": "while np.ones(2):\n    pass",
    "an unbound variable": "def f():\n    for k in range(2):\n        k + late\n    late = 0\nf()",
    "StopIteration": "items = iter(range(300))\nwhile True:\n    next(items)",
    "from Python's part of a hot loop": """
        def load(k):
            for name in "ab":
                if k > 400:
                    open(f"/missing/{name}")
        total = 0
        for k in range(600):
            total += k * k
            try:
                load(k)
            finally:
                total += 1
    """,
    "from a program": """
        x = np.zeros(500)
        for k in range(600):
            y = 2.0 * x[k] + 1
    """,
    "from a callee in a program": """
        x = np.zeros(500)
        def inner(k):
            return 2.0 * x[k] + 1
        def outer(k):
            return 1 + inner(k)
        for k in range(600):
            y = k * k
            y += outer(k)
    """,
}


@pytest.mark.parametrize("name", RAISING)
def test_a_traceback_has_python_s_text(name, eager, tmp_path):
    script = Script(tmp_path, RAISING[name])
    expected = script.run(script.plain)
    assert expected[2] and script.run(script.probed) == expected


def test_a_handler_in_a_hot_loop_sees_none_of_our_frames(eager, tmp_path):
    text = """
        import sys, traceback
        for k in range(600):
            try:
                y = 2.0 * k + 1
                if k == 590:
                    open("/missing/file")
            except OSError:
                traceback.print_exc(file=sys.stdout)
    """
    assert Script(tmp_path, text).check()


def test_loops_that_cannot_be_handed_over_run_on(eager, tmp_path):
    text = """
        for k in range(300):
            import math
            total = eval("k * 2") + math.pi
        for k in range(300):
            size: int = k * k
        def seen():
            for k in range(300):
                k * k
            return sorted(locals())
        def pairs():
            for k in range(300):
                yield k * k
        print(seen(), sum(pairs()))
    """
    assert not Script(tmp_path, text).check()


def test_short_loops_are_left_alone_and_long_ones_are_not(tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr(probes.Probe, "_prepare", lambda probe, _: made.append(probe.site.line))
    text = """
        small, large = np.ones(100), np.ones(10**6)
        for k in range(1000):
            small[k % 100] = large[k] * 2 + len(large)
        for k in range(10**9):
            if k > 1000:
                break
        for k in range(3):
            large += 1
        for k in range(1000):
            large += 1
            if k == 2:
                raise SystemError
    """
    Script(tmp_path, text).run(Script(tmp_path, text).probed)
    assert set(made) == {11}


def test_text_and_one_pass_over_objects_are_left_alone(tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr(probes.Probe, "_prepare", lambda probe, _: made.append(probe.site.line))
    monkeypatch.setattr(probes.Thresholds, "worth", 30)
    text = """
        words, rows, pairs = ["a b"] * 2000, [{"name": "a", "m": 2.0}] * 2000, []
        for k in range(2000):
            last = f"{k}".upper() + words[0][::-1]
        for row in rows:
            mass = row["m"] * 2 + 1
        squares = [row["m"] ** 2 for row in rows]
        for k in range(2000):
            pairs.append((k, row["m"] * 2))
    """
    (script := Script(tmp_path, text)).run(script.probed)
    assert set(made) == {9}


def test_a_long_run_of_a_loop_is_noticed_after_short_ones(tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr(probes.Probe, "_prepare", lambda probe, _: made.append(probe.site.line))
    text = """
        def count(n):
            for k in range(n):
                if k * k > 10**4: raise SystemError
        for n in [3] * 50 + [10**9]:
            count(n)
    """
    (script := Script(tmp_path, text)).run(script.probed)
    assert set(made) == {4}


def test_futile_recordings_come_off_the_budget_of_later_loops(eager, tmp_path):
    bodies = "x = np.ones(9) * k + 1", "hex(id(k * 2))", "x = np.ones(9) * k + 2"
    script = Script(tmp_path, "".join(f"for k in range(600):\n    {b}\n" for b in bodies))
    assert script.check() == [2, 6]
    useful, futile, last = (probe.hot.tier.shared.budget for probe in script.probes)
    assert useful.credit == futile.credit == last.credit + futile.spent > last.credit


def test_a_function_with_short_calls_gets_its_own_code_back(tmp_path, monkeypatch):
    monkeypatch.setattr(probes.Thresholds, "most_calls", 100)
    script = Script(tmp_path, "def twice(x):\n    return 2 * x\nprint(sum(map(twice, range(999))))")
    assert not script.check()
    assert script.scope["twice"].__code__ in script.plain.co_consts


def test_a_compiler_that_reads_bytecode_finds_no_probes(tmp_path, monkeypatch):
    script = Script(tmp_path, "def f(n):\n    for k in range(n):\n        n += k")
    monkeypatch.setitem(sys.modules, "numba", None)
    script.run(script.probed)
    assert script.scope["f"].__code__ in script.plain.co_consts


def test_a_function_with_probes_can_be_sent_by_value(tmp_path):
    script = Script(tmp_path, "def f(n):\n    for k in range(n):\n        n += k\n    return n")
    script.run(script.probed)
    assert cloudpickle.loads(cloudpickle.dumps(script.scope["f"]))(np.int64(5)) == 15
