"""A later run records nothing, unless something has changed that the program depends on."""

import builtins
import os
import subprocess
import sys
import traceback

import numpy as np
import pytest
import scipy

from reruns import Project
from tostatic.transpiler import fingerprints
from tostatic.transpiler.persistence import store

pytestmark = pytest.mark.stored


@pytest.fixture
def project(tmp_path, caplog):
    return Project(tmp_path, caplog)


HELPERS = """
    def inner(x):
        return x + 1

    def helper(x, gain=2.0, *, shift=0.5):
        return inner(x) * gain + shift

    def unused():
        return "unused"
"""

MAIN = """
    import helpers
    from math import floor as rounded

    RATE, STEPS, MODE, ON = 0.25, 3, "add", True
    NAMES = {"add", "scale"}

    class Colour(enum.IntEnum):
        RED = 1
        BLUE = 4

        def __neg__(self):
            return self.value * 10

    class Pair(NamedTuple):
        first: float
        second: float = 7.0

    @dataclasses.dataclass
    class Settings:
        width: float = 1.0
        height: float = 3.0
        extra: list = dataclasses.field(default_factory=lambda: [11.0])

    class Base:
        offset = 100.0

        def value(self):
            return 20.0

    class Other:
        offset = 100.0

        def value(self):
            return 30.0

    class Model(Base):
        def __init__(self):
            self.size = 1.0

        @property
        def mass(self):
            return 6.0 * self.size

        @staticmethod
        def twice(v):
            return v + v

    def make(scale):
        def scaled(v):
            return v * scale
        return scaled

    closure = make(1.5)

    def step(x, model):
        for i in range(STEPS):
            x[i] += RATE * helpers.helper(x[i]) + closure(x[0])
        if ON and MODE in NAMES and MODE == "add":
            x += 1000
        settings = Settings(x[0])
        x[3] = -Colour.BLUE + Pair(x[0]).second + settings.height + settings.extra[0]
        x[4] = model.value() + model.offset + model.mass + Model.twice(x[1]) + rounded(x[1] / 7)
        return x.tolist()

    def main(compile):
        return compile(step, full_graph=True)(np.arange(5.0), Model())
"""

EDITS = {
    "the function": ("x += 1000", "x += 2000"),
    "a callee's callee in another file": ("return x + 1", "return x + 2"),
    "a default": ("gain=2.0", "gain=4.0"),
    "a string": ('3, "add"', '3, "scale"'),
    "a flag": ('"add", True', '"add", False'),
    "a set": ('{"add", "scale"}', '{"sum", "scale"}'),
    "an import": ("import floor as", "import ceil as"),
    "a member of an enum": ("BLUE = 4", "BLUE = 5"),
    "a method of an enum": ("self.value * 10", "self.value * 12"),
    "a default of a named tuple": ("second: float = 7.0", "second: float = 8.0"),
    "a default of a dataclass": ("height: float = 3.0", "height: float = 3.5"),
    "a factory of a dataclass": ("[11.0]", "[12.0]"),
    "a method": ("return 20.0", "return 21.0"),
    "a property": ("return 6.0", "return 6.5"),
    "a static method": ("v + v", "v - v"),
    "a base class": ("Model(Base)", "Model(Other)"),
    "an overriding method": ("class Model(Base):", "class Model(Base):\n    value = Other.value"),
    "a closure": ("v * scale", "v / scale"),
    "the type of a global": ("RATE, STEPS, MODE, ON = 0.25", "RATE, STEPS, MODE, ON = 2"),
    "a built-in that is shadowed": ("RATE, STEPS,", "range = lambda n: [0]\nRATE, STEPS,"),
}
FREE_EDITS = {
    "nothing": ("import helpers", "import helpers"),
    "lines above": ("import helpers", "\n# A remark.\nimport helpers, os\n"),
    "an unused function": ('return "unused"', "a = 1\n    return a"),
    "a new method": ("class Model(Base):", "class Model(Base):\n    def plot(self): pass"),
    "a constructor that has run before": ("self.size = 1.0", "self.size = 2.0"),
    "a default that is not used": ("width: float = 1.0", "width: float = 2.0"),
    "an unused method": ("return 30.0", "return 31.0"),
    "a float in a global": ("= 0.25,", "= 0.75,"),
    "an int in a global": ("0.25, 3,", "0.25, 2,"),
    "a number in a class": ("Base:\n    offset = 100.0", "Base:\n    offset = 200.0"),
    "a number in a closure": ("make(1.5)", "make(2.5)"),
    "a keyword's default": ("shift=0.5", "shift=0.25"),
    "the data": ("np.arange(5.0)", "np.arange(9.0) + 1"),
}


@pytest.fixture(scope="module")
def first_run():
    """The salt under which the files are recorded once for all tests, and their result."""
    return {}


@pytest.fixture
def before(project, first_run, monkeypatch):
    """The result without an edit. Only that version is ever stored."""
    project.write(main=MAIN, helpers=HELPERS)
    if not first_run:
        first_run.update(salt=project.salt, result=project.checked_run().result)
    project.salt = first_run["salt"]
    monkeypatch.setattr(store, "add", lambda key, version: None)
    return first_run["result"]


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_noticed(project, before, edit):
    project.edit(*EDITS[edit])
    run = project.checked_run()
    assert run.recorded
    assert run.result != before


@pytest.mark.parametrize("edit", FREE_EDITS)
def test_an_edit_costs_nothing(project, before, edit):
    project.edit(*FREE_EDITS[edit])
    run = project.checked_run()
    assert (run.recorded, len(run.loaded)) == ([], 1)


SMALL = """
    import abc, collections.abc, fractions
    from unittest import mock
    import tables

    class Shape(abc.ABC):
        pass

    class Thing:
        mode = "slow"

        def __len__(self):
            return 0

    class Named:
        def __neg__(self, sign=-1):
            return sign * self.title()

        def title(self):
            return 5

    class Level(Named, enum.Enum):
        LOW = 1

    class Access(enum.Flag):
        READ, WRITE, RUN = 1, 2, 4

    class Word(str):
        def upper(self):
            return "A"

    @dataclasses.dataclass
    class Grid:
        cells: int = 1000
        scale: dataclasses.InitVar[float] = 1.5

        def __post_init__(self, scale):
            self.cells *= scale

    @functools.cache
    def double(n):
        return 2 * n

    def kind(value):
        match value:
            case []:
                return "empty"

    THING, WORD, TABLE, ITEMS = Thing(), Word("a"), np.ones(2, "O"), [fractions.Fraction(1, 2)]
    # More.

    def main(compile):
        with mock.patch("numpy.pi", np.pi), np.printoptions(legacy=False):
            result = compile(lambda: EXPRESSION)()
        return result, None
"""
# An expression, and an edit that changes what it gives.
UNGUARDED = [
    ("isinstance(THING, (int, Shape))", "# More.", "Shape.register(Thing)"),
    ("issubclass(Thing, Shape)", "# More.", "Shape.register(Thing)"),
    ("kind(THING)", "# More.", "collections.abc.Sequence.register(Thing)"),
    ("-Level.LOW", "return 5", "return 6"),
    ("Named.__neg__.__name__, -Level.LOW", "sign=-1", "sign=1"),
    ("Access.READ | Access.RUN", "1, 2, 4", "1, 2, 8"),
    ("WORD.upper()", '"A"', '"B"'),
    ("tables.Size.BIG.value", "BIG = 2", "BIG = 3"),
    ("dataclasses.fields(Grid)[0].type is int", "cells: int", "cells: float"),
    ("Grid().cells", "= 1000", "= 2000"),
    ("Grid().cells", "= 1.5", "= 2.5"),
    ("double(2)", "result, None", "result, double.cache_info()"),
    ("np.pi", '"numpy.pi", np.pi', '"numpy.pi", 3.0'),
    ("repr(np.float64(1.5))", "legacy=False", "legacy='1.25'"),
    ("__name__", "# More.", "__name__ = 'other'"),
    ("f'{Thing}'", "# More.", "Thing.__module__ = 'other'"),
]


def write_small(project, expression):
    tables = "class Size(enum.Enum):\n    BIG = 2"  # A package has this name too.
    project.write(main=SMALL.replace("EXPRESSION", f"({expression})"), tables=tables)


@pytest.mark.parametrize(("expression", "old", "new"), UNGUARDED)
def test_what_lasts_for_a_process_may_differ_in_the_next(project, expression, old, new):
    write_small(project, expression)
    first = project.checked_run()
    assert not project.run().recorded
    project.edit(old, new)
    assert repr(project.checked_run().result) != repr(first.result)


@pytest.mark.parametrize(
    ("expression", "old", "new"),
    [
        ("TABLE[0] + 1", '"O"', '"d"'),
        ("float(ITEMS[0])", "fractions.Fraction(1, 2)", "0.5"),
        ("[fractions.Fraction(k) if THING.mode == 'slow' else k for k in (1, 2)]", '"slow"', '"x"'),
    ],
)
def test_a_failure_does_not_outlive_its_cause(project, expression, old, new):
    write_small(project, expression)
    project.checked_run()
    assert not project.run().recorded
    project.edit(old, new)
    assert project.checked_run().recorded


def test_a_patch_stays_out_of_the_functions_that_we_decompose(project):
    project.write(
        main="""
        from unittest import mock

        def fake(x):
            return -1.0

        def main(compile):
            norm = compile(lambda x: np.linalg.norm(x), full_graph=True)
            with mock.patch("numpy.sqrt", fake):
                return norm(np.array([3.0, 4.0]))
        """
    )
    assert project.checked_run().result == 5
    project.edit('"numpy.sqrt", fake', '"numpy.pi", np.pi')
    assert project.checked_run().result == 5


SETS = """
import tostatic
NAMES = frozenset("abcdef")
for f in (
    lambda: [each for each in {"p", "q", "r", "s", "t"}],
    lambda: {"p", "q", "r", "s", "t"},
    lambda: NAMES,
):
    assert [*tostatic.to_static(f, backend="reference", full_graph=True)()] == [*f()]
"""


def test_the_order_of_a_set_is_that_of_todays_process(tmp_path):
    (script := tmp_path / "sets.py").write_text(SETS)
    for seed in "12":
        subprocess.run(
            [sys.executable, script], env=os.environ | {"PYTHONHASHSEED": seed}, check=True
        )


SPECIAL = """
    from scipy import special

    def main(compile):
        return compile(lambda x: special.expit(x) + len(x))(np.zeros(2)).tolist()
"""


@pytest.mark.parametrize("what", ["python", "numpy", "scipy", "tostatic", "built-in"])
def test_another_version_is_noticed(project, monkeypatch, request, what):
    project.write(main=SPECIAL)
    assert project.checked_run().recorded
    assert not project.checked_run().recorded
    request.addfinalizer(fingerprints.of_tostatic.cache_clear)
    fingerprints.of_tostatic.cache_clear()
    if what == "python":
        monkeypatch.setattr("sys.version", "3.99")
    elif what == "tostatic":
        monkeypatch.setattr(fingerprints, "_listing", lambda folder: [folder, "edited"])
    elif what == "built-in":
        monkeypatch.setattr(builtins, "len", lambda x, own=len: own(x))
    else:
        monkeypatch.setattr({"numpy": np, "scipy": scipy}[what], "__version__", "2.99.0")
    assert project.checked_run().recorded


LINES = """
    import logging, warnings
    import helpers

    LOG = logging.getLogger("model")

    def step(x, k):
        warnings.warn("on the way")
        LOG.warning("here")
        helpers.store(x, k)

    def main(compile):
        compile(step, full_graph=True)(np.zeros(3), 5)
"""


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_errors_and_warnings_name_todays_lines(tmp_path, caplog, backend):
    project = Project(tmp_path, caplog, backend)
    project.write(main=LINES, helpers="def store(x, k):\n    x[k] = 1")

    def lines():
        with pytest.raises(IndexError) as raised, pytest.warns(UserWarning) as warned:
            project.run()
        last = traceback.extract_tb(raised.tb)[-1]
        assert last.line == "x[k] = 1"
        (logged,) = [each for each in caplog.records if each.name == "model"]
        return last.lineno, warned[0].lineno, logged.lineno

    error, warning, record = lines()
    project.edit("def store", "\n\n\ndef store")
    project.edit("def step", "\ndef step")
    assert lines() == (error + 3, warning + 1, record + 1)
    assert not any(each.startswith("recorded") for each in caplog.messages)


BREAKS = """
    import fractions, tempfile

    def report(x):
        return float(fractions.Fraction(int(x[0]), 3))

    def step(x, folder):
        seen = []
        for n in range(200):
            for i in range(1, len(x)):
                x[i] = 0.5 * x[i - 1] + n
            seen.append(sum([report(x) for _ in range(2)]))
        print(len(folder) > 1)
        return x.tolist(), seen

    def main(compile):
        with tempfile.TemporaryDirectory() as folder:
            return compile(step)(np.ones(30), folder)
"""


def test_the_regions_between_graph_breaks_are_cached(project):
    project.write(main=BREAKS)
    first = project.checked_run()
    project.edit("def report", "\n\ndef report")
    second = project.checked_run()
    assert len(first.recorded) == len(second.loaded) > 1
    assert not second.recorded


def test_an_edit_that_mends_a_graph_break_is_noticed(project):
    project.write(main=BREAKS)
    project.checked_run()
    project.edit("float(fractions.Fraction(int(x[0]), 3))", "x[0] / 4")
    run = project.checked_run()
    assert (len(run.recorded), run.loaded) == (1, [])


OBJECTS = """
    def main(compile):
        class Ball:
            def __init__(self, k):
                self.y, self.v = float(k), 1.0

            def move(self):
                self.y += self.v

        def step(balls):
            for ball in balls:
                ball.move()
            return [ball for ball in balls if ball.y > 99]

        balls = [Ball(k) for k in range(100)]
        high = compile(step, full_graph=True)(balls)
        return [each.y for each in balls], [type(each) is Ball for each in high]
"""


def test_objects_of_a_local_class_get_todays_class(project):
    project.write(main=OBJECTS)
    project.checked_run()
    assert not project.checked_run().recorded
    project.edit("self.y += self.v", "self.y += 2 * self.v")
    assert project.checked_run().recorded


DERIVATIVES = """
    def loss(x):
        return (x * x).sum()

    def main(compile):
        f, x = compile(loss), np.arange(3.0)
        value, pullback = tostatic.vjp(f, x)
        found = tostatic.grad(f)(x), pullback(2.0), tostatic.hvp(f, (x,), (x,))
        return [each.tolist() for each in found]
"""


def test_derivatives_and_pullbacks_are_cached(project):
    project.write(main=DERIVATIVES)
    first, second = project.run(), project.run()
    assert first.result == second.result == [[0, 2, 4], [0, 4, 8], [0, 2, 4]]
    assert (len(first.recorded), second.recorded) == (4, [])
    project.edit("(x * x)", "(3 * x * x)")
    assert project.run().result == [[0, 6, 12], [0, 12, 24], [0, 6, 12]]


def test_a_function_whose_source_was_out_of_reach_is_tried_again(project):
    project.write(
        main="""
        import os
        def step(x):
            x += 41

        def main(compile):
            if HIDE:
                os.remove(__file__)
            (step_ := compile(step))(np.zeros(3))
            return step_.stats.fallbacks
        HIDE = True
        """
    )
    assert project.run().result == 1
    project.edit("HIDE = True", "HIDE = False")
    assert project.run().result == 0
