"""What is derived from a function comes from the disk cache, at the function's present place."""

import functools
import linecache
import subprocess
import sys
import traceback
from types import CellType, FunctionType

import pytest

from rewriting import load_file, rewritten, run_module
from tostatic.runtime import cache
from tostatic.transpiler.probed import nested_codes
from tostatic.transpiler.rewrite import NoSource, code, fragments, hooks, rewrite_code, stored
from tostatic.transpiler.rewrite.marked import MarkingOutliner
from tostatic.transpiler.rewrite.normal_form import normal_form
from tostatic.transpiler.rewrite.references import reference_to, resolve
from tostatic.transpiler.rewrite.regions import region_at, whole_function

TEXT = """
class Tank:
    @staticmethod
    def f(items):
        total, halve = 0, lambda v: v / 2
        for k, item in enumerate(items):
            if item in {8, 0}:
                continue
            total += halve(1 / (item - 1))
        return total
"""
DIVISION = "total += halve(1 / (item - 1))"


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads `f` from a new file, as a process would that has only the disk cache."""
    monkeypatch.setenv("TOSTATIC_CACHE_DIR", str(tmp_path / "cache"))

    def in_new_process(text):
        monkeypatch.setattr(stored, "_entry", functools.cache(stored._entry.__wrapped__))
        names = load_file(tmp_path / f"version{len(list(tmp_path.iterdir()))}.py", text)
        return names["Tank"].f if "Tank" in names else names["f"]

    return in_new_process


def form_of(function):
    return normal_form(function.__code__, function.__globals__)


def all_derived(function):
    form = form_of(function)
    loop, last = form.body[1], form.statements[-2]
    rest = rewrite_code(function.__code__, function.__globals__)
    region = region_at(loop, True)
    codes = [fragments.binder(form), fragments.routed(last), whole_function(form), region.code]
    return [form, last, region, *codes, next(nested_codes(region.code)), rest]


def run_fragment(function, statement, **values):
    values["__ts__"] = hooks
    cells = tuple(CellType(values.get(name)) for name in statement.form.frame_names)
    FunctionType(fragments.routed(statement), function.__globals__, None, None, cells)()


def failing_line(call):
    with pytest.raises(ZeroDivisionError) as caught:
        call()
    frame = traceback.extract_tb(caught.tb)[-1]
    return frame.filename, frame.line


def test_a_function_that_has_moved_is_not_rewritten_and_names_its_new_lines(load, monkeypatch):
    all_derived(load(TEXT))
    monkeypatch.delattr(code, "_compile")
    f = load("import math\n\n" + TEXT)
    form, last, region, *_ = all_derived(f)
    file = f.__code__.co_filename
    assert (last.location.file, last.location.source) == (file, DIVISION)
    assert failing_line(lambda: run_fragment(f, last, item=1)) == (file, DIVISION)
    assert failing_line(lambda: rewritten(f)([1])) == (file, DIVISION)
    assert rewritten(f)([0, 3]) == 0.25
    assert form.body[1] in region.code.co_consts
    (halve,) = nested_codes(f.__code__)
    assert any(each is halve for each in whole_function(form).co_consts)


def test_overlapping_regions_rewrite_no_statement_twice(load, monkeypatch):
    form = form_of(load(TEXT))
    whole_function(form)
    monkeypatch.delattr(MarkingOutliner, "_rewrite")
    for first in form.statements:
        assert first in region_at(first, False).code.co_consts


def test_a_function_from_cloudpickle_needs_no_source(load):
    cloudpickle = pytest.importorskip("cloudpickle")
    f = load(TEXT)
    sent = cloudpickle.dumps(f)
    rewritten(f)
    received = cloudpickle.loads(sent)
    received.__code__ = received.__code__.replace(co_filename="<another machine>")
    load("f = None")
    assert rewritten(received)([3]) == 0.25


def test_an_edit_in_the_function_is_noticed(load):
    assert rewritten(load(TEXT))([3]) == 0.25
    assert rewritten(load(TEXT.replace("item - 1", "item - 2")))([3]) == 0.5


def test_references_lead_to_the_objects_of_the_moved_function(load):
    first = load(TEXT)
    found = [reference_to(each) for each in all_derived(first)]
    assert all(original is first.__code__ for original, _ in found)
    f = load("\n" + TEXT)
    resolved = [resolve(f.__code__, f.__globals__, reference) for _, reference in found]
    assert all(a is b for a, b in zip(resolved, all_derived(f), strict=True))
    assert reference_to(f.__code__) is None


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "def f(item): 1 / (item - 1)",
        "import functools\n@functools.lru_cache(\n1)\ndef g(item):\n\t1 / (item - 1)\n"
        "f = g.__wrapped__",
        "é, f = (lambda: 0), (lambda item: (lambda: 'é') and\n    1 / (item - 1)); k = 1",
    ],
)
def test_what_is_not_stored_is_made_though_the_source_has_gone(load, text):
    form_of(load(text))
    f = load("\n\n" + text)
    open(f.__code__.co_filename, "w").close()
    linecache.clearcache()
    last = form_of(f).statements[-2 if "def" in text else -1]
    with pytest.raises(ZeroDivisionError) as caught:
        run_fragment(f, last, item=1)
    line = ("\n\n" + text).split("\n")[traceback.extract_tb(caught.tb)[-1].lineno - 1]
    assert "1 / (item - 1)" in line


def test_dead_code_does_not_mix_up_the_numbers_of_statements(load):
    """Python drops the block of an `if 0`, so these two have the same code."""
    text = "def f(item):\n    if 0: {}\n    1 / (item - 1)\n"
    first = load(text.format("item; item"))
    _, reference = reference_to(form_of(first).body[1])
    f = load(text.format("item, item"))
    statement = resolve(f.__code__, f.__globals__, reference)
    assert failing_line(lambda: run_fragment(f, statement, item=1))[1] == "1 / (item - 1)"
    cache.clear()
    f = load(text.format("item, item"))
    with pytest.raises(NoSource, match="changed"):
        resolve(f.__code__, f.__globals__, reference)


def test_a_refusal_is_stored_but_missing_source_is_not(load, monkeypatch):
    text = "def f(unusual): return locals()"
    with pytest.raises(NoSource, match="not available"):
        form_of(run_module(text)["f"])
    for _ in range(2):
        with pytest.raises(NoSource, match="one statement at a time"):
            form_of(load(text))
        monkeypatch.setattr(code, "to_gast", None)


@pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b[:90] + b"?" + b[91:]])
def test_a_damaged_entry_is_made_again(load, damage):
    all_derived(load(TEXT))
    (path,) = cache.folder().iterdir()
    count = len(cache.records(path.stem))
    path.write_bytes(damage(path.read_bytes()))
    all_derived(load(TEXT))
    assert len(cache.records(path.stem)) == count > 4


def test_a_later_process_needs_neither_gast_nor_the_source(load):
    found = [reference_to(each)[1] for each in all_derived(load(TEXT))]
    program = f"""
import sys
from tostatic.transpiler.rewrite.references import resolve
exec({TEXT!r})
print(len([resolve(Tank.f.__code__, globals(), each) for each in {found!r}]), "gast" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-Pc", program]).split() == [b"9", b"False"]
