"""The package's shape: what the wheel holds, and which way imports run."""

import ast
import graphlib
import importlib.util
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ["program", "runtime", "transpiler", "tools"]

# The layers, from the bottom up. A module's layer is the longest prefix of its path that is here.
# It may import its own layer and those in earlier rows, but not another in the same row.
LAYERS = [
    "program/",
    "program/serialize/",
    "runtime/patches.py  runtime/forks.py  runtime/progress.py",
    "runtime/lazy.py",
    "transpiler/released.py",
    "runtime/boundary.py  runtime/cache.py  runtime/loops/",
    "runtime/loops/schedules/",
    "runtime/loops/text.py  runtime/loops/lanes/",
    "runtime/loops/program.py",
    "runtime/bytecode.py  runtime/loops/verify.py  runtime/loops/fusion/  runtime/loops/nests/",
    "runtime/loops/recurrences/  runtime/loops/tiling/",
    "runtime/loops/scheduler.py",
    "runtime/loops/__init__.py",
    "runtime/codegen/  runtime/reference.py",
    "runtime/cpu/  runtime/cuda/",
    "runtime/backends.py  transpiler/probed.py",
    "transpiler/error_state.py  transpiler/fingerprints.py",
    "transpiler/atomic.py  transpiler/errors.py  transpiler/quiet.py  transpiler/registry.py",
    "transpiler/library/  transpiler/passes/  transpiler/rewrite/",
    "transpiler/autodiff/core/  transpiler/frame_state.py",
    "transpiler/calltime/  transpiler/autodiff/analysis/",
    "transpiler/autodiff/prepare/",
    "transpiler/autodiff/forward.py  transpiler/autodiff/reverse/  transpiler/autodiff/batching/",
    "transpiler/autodiff/programs.py",
    "transpiler/persistence/",
    "transpiler/record/core/",
    "transpiler/record/values/",
    "transpiler/record/numpy/",
    "transpiler/record/foreign/",
    "transpiler/record/view_casts/",
    "transpiler/record/heap/",
    "transpiler/record/inputs/",
    "transpiler/record/stop_flags/",
    "transpiler/record/control/",
    "transpiler/record/breaks/",
    "transpiler/record/python/",
    "transpiler/record/",  # `recording.py`, and the package's exports.
    "transpiler/pipeline.py  transpiler/autodiff/rules/",
    "transpiler/tiers/",
    "transpiler/explain/  transpiler/scripts/",
    "transpiler/api/",
    "transpiler/autodiff/frontend/",
    "transpiler/saved/",
    "__init__.py",
    "tools/",
    "cli.py",
    "__main__.py",
]


def imported_names(tree, package):
    """The absolute name of all that a module imports, in functions and for type checkers too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def import_graph(sources):
    """For each path in `sources`, which maps paths to texts, the paths that it imports.

    An import also runs the `__init__.py` of each package on its way, unless the importer is in it.
    """
    modules = {
        f"tostatic/{path}".removesuffix(".py").removesuffix("/__init__").replace("/", "."): path
        for path in sources
    }
    graph = {path: set() for path in sources}
    for path, text in sources.items():
        package = ".".join(["tostatic", *Path(path).parent.parts])
        for name in imported_names(ast.parse(text), package):
            on_the_way = sorted(m for m in modules if f"{name}.".startswith(f"{m}."))
            entered = [m for m in on_the_way if not f"{package}.".startswith(f"{m}.")]
            graph[path].update(modules[m] for m in [*entered, *on_the_way[-1:]])
    empty = {path for path in graph if path.endswith("__init__.py") and not graph[path]}
    return {path: graph[path] - empty - {path} for path in graph if path not in empty}


def find_cycle(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return []


def against_the_order(graph, rows):
    heights = {layer: height for height, row in enumerate(rows) for layer in row.split()}
    layers = {path: max(filter(path.startswith, heights), key=len, default=None) for path in graph}
    if unlisted := [f"{path} is in no layer" for path in graph if layers[path] is None]:
        return unlisted
    return [
        f"{path} imports {other}"
        for path in sorted(graph)
        for other in sorted(graph[path])
        if layers[other] != layers[path] and heights[layers[other]] >= heights[layers[path]]
    ]


@pytest.fixture(scope="module")
def graph():
    paths = [*ROOT.glob("*.py"), *(p for folder in FOLDERS for p in (ROOT / folder).rglob("*.py"))]
    return import_graph({path.relative_to(ROOT).as_posix(): path.read_bytes() for path in paths})


def test_no_module_is_in_an_import_cycle(graph):
    cycle = find_cycle(graph)
    assert not cycle, " imports ".join(cycle)


def test_imports_follow_the_order_of_the_layers(graph):
    wrong = against_the_order(graph, LAYERS)
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    "text",
    [
        "from . import a",
        "import tostatic.low.a",
        "from tostatic.low.a import name",
        "def lazy():\n    from .a import name",
        "if TYPE_CHECKING:\n    from ..low import a",
        "from ..high.leaf import name",  # This runs high/__init__.py.
    ],
)
def test_the_checker_finds_a_cycle(text):
    sources = {
        "low/__init__.py": "from .a import name",
        "low/a.py": "from . import b",
        "low/b.py": "import numpy",
        "high/__init__.py": "from ..low.a import name",
        "high/leaf.py": "",
    }
    assert not find_cycle(import_graph(sources))
    assert {"low/a.py", "low/b.py"} <= {*find_cycle(import_graph(sources | {"low/b.py": text}))}


@pytest.mark.parametrize(
    ("path", "text", "problem"),
    [
        ("low/a.py", "from ..left import b", "low/a.py imports left/b.py"),
        ("left/b.py", "from ..right.c import name", "left/b.py imports right/c.py"),
        ("left/b.py", "from .top import d", "left/b.py imports left/top/d.py"),
        ("new/e.py", "", "new/e.py is in no layer"),
    ],
)
def test_the_checker_finds_an_import_against_the_order(path, text, problem):
    rows = ["low/", "left/  right/", "left/top/"]
    sources = {
        "low/a.py": "",
        "left/b.py": "from ..low import a",
        "right/c.py": "from ..low import a",
        "left/top/d.py": "from ...right import c",
    }
    assert not against_the_order(import_graph(sources), rows)
    assert against_the_order(import_graph(sources | {path: text}), rows) == [problem]


def test_the_wheel_s_patterns_find_every_source_file():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    patterns = settings["tool"]["setuptools"]["package-data"]["tostatic"]
    found = {path for pattern in patterns for path in ROOT.glob(pattern)}
    files = {path for folder in FOLDERS for path in (ROOT / folder).rglob("*.*")}
    assert not {path for path in files - found if path.suffix != ".pyc"}
