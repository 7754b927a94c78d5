"""The package's shape: what the wheel holds, and which way imports run."""

import ast
import importlib.util
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["program", "runtime", "transpiler", "tools"]  # each may import those before it
SOURCES = sorted(path for layer in LAYERS for path in (ROOT / layer).rglob("*.py"))


def package_of(path):
    return ".".join(["tostatic", *path.parent.relative_to(ROOT).parts])


def imports(path):
    """The absolute name of everything that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            written = "." * node.level + (node.module or "")
            module = importlib.util.resolve_name(written, package_of(path))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_the_wheel_s_patterns_find_every_source_file():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    patterns = settings["tool"]["setuptools"]["package-data"]["tostatic"]
    found = {path for pattern in patterns for path in ROOT.glob(pattern)}
    files = {path for layer in LAYERS for path in (ROOT / layer).rglob("*.*")}
    assert not {path for path in files - found if path.suffix != ".pyc"}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_itself_and_those_below(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    wrong = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in SOURCES
        if path.is_relative_to(ROOT / layer)
        for name in imports(path)
        for top, _, rest in [name.partition(".")]
        if top in LAYERS or (top == "tostatic" and rest.partition(".")[0] not in allowed)
    ]
    assert not wrong
