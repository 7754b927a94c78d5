"""With the plain hooks, a rewritten function does what the original does."""

import contextlib
import inspect
import random

import pytest

from rewriting import load_file, outcome, rewritten, run_module
from tostatic.tools.convert import convert_source

CASES = []
counter = 0


def case(function):
    CASES.append(function)
    return function


class Loud:
    """Logs what Python asks of it."""

    def __init__(self, log, value):
        self.log, self.value = log, value
        log.append(("make", value))

    def __bool__(self):
        self.log.append(("bool", self.value))
        return bool(self.value)

    def __lt__(self, other):
        return Loud(self.log, self.value < other.value)

    def __getitem__(self, key):
        self.log.append(("get", key))
        return self.value

    def __setitem__(self, key, value):
        self.log.append(("set", key, value))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.value:
            raise KeyError(self.value)


@case
def writes_keep_their_order(log, n):
    Loud(log, 1)[log.append("key")] = log.append("value")
    Loud(log, 2)[log.append("key")] += len(log)
    x = [0, 0, 0, 0]
    n, x[n] = x[0], x[1] = 3, 7
    return x


@case
def each_truth_is_asked_once(log, n):
    if Loud(log, n) and (Loud(log, n - 1) or not Loud(log, n - 2)):
        log.append("taken")
    if Loud(log, 0) < Loud(log, n) < Loud(log, 2) < Loud(log, 5):
        log.append("between")
    return (Loud(log, n) and Loud(log, 4)).value, n is not None, n not in [1], 1 if n else 2


@case
def a_stopped_loop_takes_no_further_item(log, n):
    items = iter(range(3))
    for item in items:
        if item == n:
            break
    else:
        log.append("exhausted")
    return item, list(items)


@case
def unbound_variables_raise(log, n):
    for _ in range(n):
        x = 1
    if n == 2:
        del x
    if n < 3:
        x += 1
    return n and x


@case
def closures_share_their_variable(log, n):
    getters = [lambda: i for i in range(n)]
    for j in range(n):
        k = j * 2
        getters.append(lambda: k)
        lazy = (k + i for i in range(2))
    k = -1
    return [get() for get in getters], list(lazy)


@case
def comprehensions(log, n):
    x = "outer"
    pairs = {a: c for a, (b, *c) in [(1, (2, 3)), (n, (0,))] if b or a}
    grid = [(x, y) for x in range(n) if x != 1 for y in range(x + 1)]
    rows = [sum(x * y for y in range(3)) for x in range(n)]
    return x, pairs, grid, rows, {x for x in "aab"}, [x for x in [[1], [2]] for x in x]


@case
def a_comprehension_reports_bad_unpacking(log, n):
    return [a for a, b in [range(n)]]


@case
def stop_iteration_leaves_a_comprehension(log, n):
    items = iter(range(n))
    return [next(items) for _ in range(2)]


@case
def generator_expressions_stay_lazy_generators(log, n):
    lazy = (log.append(i) for i in (range(n) if n else None))
    log.append("made")
    return inspect.isgenerator(lazy), list(lazy)


@case
def assignment_expressions(log, n):
    while (n := n - 1) >= 0:
        if n == 1 and (seen := n):
            break
        log.append([last := i + n for i in range(2)])
    return n, last, seen


@case
def text(log, n):
    return f"{n!r:>{n + 2}}|{'é'!a}{{}}{n=}", "%s-%03d" % ("a", n), f""  # noqa: F541


@case
def globals_are_written_and_deleted(log, n):
    global counter, absent
    for counter in range(n + 1):
        counter += 10
    log.append(counter)
    del absent


@case
def a_failing_clean_up_cancels_the_jump(log, n):
    for i in range(2):
        with contextlib.suppress(KeyError), Loud(log, n > i):
            return i
        log.append("went on")
    return "end"


@case
def statements_that_are_not_staged(log, n):
    if n:
        import os.path

        class Box:
            size = n

        match [n, Box.size]:
            case [1, other] if other:
                return os.path.basename("a/b")
            case [_, *rest]:
                log.append(rest)
    try:
        return 1 / n
    except ZeroDivisionError:
        raise


@case
def a_return_in_finally_swallows_the_error(log, n):
    try:
        log.append(1 / n)
    finally:
        return "swallowed"


@case
def the_frame_is_left_whole_for_locals(log, n):
    if n:
        extra = n  # noqa: F841
    return sorted(locals())


@case
def a_caught_unbound_variable(log, n):
    if n < 2:
        try:
            log.append(late)  # noqa: F821
        except UnboundLocalError:
            late = "caught"
    return late


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_rewritten_function_agrees_with_python(function):
    for n in range(4):
        assert outcome(rewritten(function), n) == outcome(function, n)


def test_super_and_private_names_work_inside_bodies():
    class Base:
        def size(self):
            return 1

    class _Child(Base):
        __extra = 4

        def size(self, __twice=True):
            global __seen
            if __twice:
                __seen = super().size() + self.__extra
            return __seen

    assert rewritten(_Child.size)(_Child()) == 5
    assert globals().pop("_Child__seen") == 5


def random_block(rng, depth, in_loop):
    """Lines of random control flow over `a` and `b`, which may be unbound."""

    def inner(loop=in_loop):
        return ["    " + line for line in random_block(rng, depth - 1, loop)]

    def test():
        return rng.choice(["coin()", "coin() and a", "not coin() or b > 3", "coin()"])

    lines = []
    for _ in range(rng.randint(1, 3)):
        name = rng.choice("ab")
        simple = [f"{name} = len(log)"] * 4 + [f"log.append({name})", f"{name} += 1"] * 2
        simple += [f"del {name}", f"return {name}", "raise KeyError(1)"]
        simple += ["break", "continue"] * 2 * in_loop
        kind = rng.choice(["if", "if", "for", "while", "try", "with", ""]) if depth else ""
        if not kind or rng.random() < 0.3:
            lines.append(rng.choice(simple))
        elif kind == "with":
            lines += [f"with {rng.choice(['suppress(Exception)', 'fragile(coin)'])}:", *inner()]
        elif kind == "try":
            lines += ["try:", *inner(), "except (KeyError, NameError):", *inner()]
            lines += rng.choice(
                [[], ["else:", *inner()], ["finally:", "    assert coin(), len(log)"]]
            )
        else:
            head = {
                "if": f"if {test()}:",
                "for": f"for {name} in range(2):",
                "while": "while coin():",
            }
            lines += [head[kind], *inner(in_loop or kind != "if")]
            lines += rng.choice([[], ["else:", *inner()]])
    return lines


PRELUDE = """
from contextlib import contextmanager, suppress
@contextmanager
def fragile(coin):
    yield
    if coin():
        raise KeyError(2)
def f(log, coin):
"""


def coin(seed):
    rng = random.Random(seed)
    return lambda: rng.random() < 0.6


@pytest.mark.parametrize("batch", range(4))
def test_random_control_flow_agrees_with_python(batch, tmp_path):
    for seed in range(batch * 40, batch * 40 + 40):
        rng = random.Random(seed)
        lines = [rng.choice(["a = b = 0", "a = 0; b: int"]), *random_block(rng, 3, False)]
        source = PRELUDE + "".join(f"    {line}\n" for line in lines)
        plain = load_file(tmp_path / f"random_{seed}.py", source)["f"]
        for function in (rewritten(plain), run_module(convert_source(source))["f"]):
            for run in range(12):
                assert outcome(function, coin(run)) == outcome(plain, coin(run)), source


LARGE = {
    "elif_chain": [
        "if n < 0: x = 0",
        *(f"elif n == {i}: x = -{i}" for i in range(150)),
        "return x",
    ],
    "returning_chain": ["if n < 0: return", *(f"elif n == {i}: return -{i}" for i in range(150))],
    "early_returns": [f"if n == {i}: return -{i}" for i in range(1000)],
    "long_sum": ["return " + " + ".join(["n.real"] * 600)],
    "long_or": ["return " + " or ".join(f"n == {i}" for i in range(300))],
}


@pytest.mark.parametrize("name", LARGE)
def test_large_functions_rewrite_and_convert(name, tmp_path):
    source = "def f(log, n):\n" + "".join(f"    {line}\n" for line in LARGE[name])
    plain = load_file(tmp_path / "large.py", source)["f"]
    for function in (rewritten(plain), run_module(convert_source(source))["f"]):
        for n in (0, 19, 20, 21, 149, 999, 5000):
            assert outcome(function, n) == outcome(plain, n)
