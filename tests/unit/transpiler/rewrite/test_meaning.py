"""With the plain hooks, a rewritten function does what the original does."""

import random

import pytest

from corpus import cases_in
from rewriting import load_file, outcome, rewritten, run_module
from tostatic.tools.convert import convert_source


@pytest.mark.parametrize("case", cases_in("python.syntax"), ids=str)
def test_rewritten_function_agrees_with_python(case):
    for make in case.calls:
        _, n = make()  # `outcome` brings its own log.
        assert outcome(rewritten(case.function), n) == outcome(case.function, n)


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
