"""What the recorder relies on: finding source, the shape of bodies, and what reaches the hooks."""

import ast
import doctest
import functools
import linecache
import traceback

import pytest

from rewriting import hooks_with, load_file, rewritten, run_module
from tostatic.transpiler.rewrite import NoSource, is_rewritten, rewrite_code, rewritten_source


def test_rewritten_source_of_a_masked_write():
    def clip(x, top=1.0):
        if x.size:
            x[x > top] = top
        return x

    assert rewritten_source(clip.__code__, globals()) == (
        "def clip(x, top):\n\n"
        "    def _ts_then_1():\n"
        "        __ts__.target(x)[__ts__.read(x) > top] = top\n"
        "    __ts__.if_(__ts__.read(x).size, _ts_then_1, None)\n"
        "    return x"
    )


def test_a_loop_carries_its_state_but_not_its_temporaries():
    def total(items):
        result = 0
        for item in items:
            if item:
                square = item * item
            else:
                square = 1
            result += square
        return result

    bodies = []
    rewritten(total, hooks_with(for_=lambda items, body, stop: bodies.append(body)))([1])
    assert bodies[0].__code__.co_freevars == ("result",)
    assert is_rewritten(bodies[0].__code__)


def test_only_loads_that_may_be_unbound_are_checked():
    def pick(flag):
        if flag:
            always = sometimes = "both"
        else:
            always = "one"
        return always + "!", sometimes

    seen = []
    rewritten(pick, hooks_with(bound=seen.append))(True)
    assert seen == ["both"]


def test_calls_are_routed_inside_a_statement_that_is_not_staged():
    def careful(x):
        try:
            x = abs(x)
        except* TypeError:
            x = None
        return x

    seen = []
    spy = hooks_with(unstaged=seen.append, call=lambda f: seen.append(f) or f)
    assert rewritten(careful, spy)(-2) == 2
    assert seen == ["an `except*` clause", abs]


def test_a_generator_pushes_until_it_is_told_to_stop():
    def numbers(log):
        yield 0
        yield from range(1, 9)
        log.append("finished")

    seen = []
    rewritten(numbers, hooks_with(yield_=lambda value: seen.append(value) or value == 2))(seen)
    assert seen == [0, 1, 2]


def test_what_cannot_be_rewritten_says_why():
    def echo():
        print((yield))

    async def wait():
        pass

    hidden = run_module("def hidden(): pass")["hidden"]
    for function, reason in ((echo, "value of a `yield`"), (wait, "async"), (hidden, "available")):
        with pytest.raises(NoSource, match=reason):
            rewrite_code(function.__code__, function.__globals__)


def test_lambdas_on_one_line_are_told_apart():
    one, two, nested = (lambda: 1), (lambda: 2), (lambda x: x and (lambda y: -y))
    assert (rewritten(one)(), rewritten(two)()) == (1, 2)
    inner = rewritten(nested)(True)
    assert not is_rewritten(inner.__code__)
    assert rewritten(inner)(3) == -3


def test_nested_functions_keep_their_code_and_can_be_rewritten_in_turn():
    def outer(scale):
        if scale:

            def inner(x):
                assert x, "pytest rewrites this line"
                return x * scale if x > 0 else inner(-x)

        return inner

    inner = rewritten(outer)(2)
    assert inner.__code__ is outer(2).__code__
    assert rewritten(inner)(-4) == 8


def test_the_header_is_not_evaluated_again_and_the_result_is_cached():
    evaluated = []

    @functools.cache
    def f(x: evaluated.append("annotation") = evaluated.append("default")):
        return x

    assert "x" in f.__wrapped__.__annotations__  # From Python 3.14, this evaluates it.
    code = f.__wrapped__.__code__
    assert rewrite_code(code, globals()) is rewrite_code(code, globals())
    assert rewrite_code(code, globals()).co_firstlineno == code.co_firstlineno
    assert evaluated == ["default", "annotation"]


def test_a_traceback_shows_the_line_that_the_user_wrote():
    def divide(n):
        for i in range(n):
            if i == 1:
                n = n / 0

    with pytest.raises(ZeroDivisionError) as caught:
        rewritten(divide)(2)
    lines = [frame.line for frame in traceback.extract_tb(caught.tb) if frame.filename == __file__]
    assert lines[1:] == ["for i in range(n):", "if i == 1:", "n = n / 0"]


@pytest.mark.parametrize("edit", ["return x + 2", "return x - 1", "return x + 1.0", "return ("])
def test_an_edited_file_is_never_compiled(edit, tmp_path):
    path = tmp_path / "edited.py"
    function = load_file(path, "def edited(x):\n    return x + 1\n")["edited"]
    path.write_text(f"def edited(x):\n    {edit}\n")
    with pytest.raises(NoSource, match="changed"):
        rewritten(function)


def test_a_reloaded_file_is_read_again(tmp_path):
    for value in (1, 200):
        function = load_file(tmp_path / "reloaded.py", f"def f():\n    return {value}\n")["f"]
        assert rewritten(function)() == value


def test_a_notebook_cell_is_compiled_a_statement_at_a_time(monkeypatch):
    cell, name = "import math\ndef f(x):\n    return math.floor(x)\n", "<cell-1>"
    monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(True), name))
    namespace = {}
    for node in ast.parse(cell).body:
        exec(compile(ast.Module([node], []), name, "exec"), namespace)
    assert rewritten(namespace["f"])(2.5) == 2


def test_a_function_in_a_doctest_is_found():
    text = ">>> def f(x):\n...     return x or 7\n>>> rewritten(f)(0)\n7\n"
    example = doctest.DocTestParser().get_doctest(text, {"rewritten": rewritten}, "doc", None, 0)
    assert tuple(doctest.DocTestRunner().run(example)) == (0, 2)
