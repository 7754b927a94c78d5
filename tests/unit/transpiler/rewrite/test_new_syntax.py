"""A function with syntax that is newer than the rewriter runs as Python, and is not converted."""

import ast
import runpy
import sys

import numpy as np
import pytest

from tostatic import FallbackWarning, to_static
from tostatic.tools.convert import convert_source
from tostatic.transpiler.rewrite import grammar

MODULE = """\
@(lambda function: function)
def new(x):
    x[0] += 1
    return {}

def old(x):
    return abs(x)
"""


def since(minor, expression):
    reason = f"needs Python 3.{minor}"
    return pytest.param(
        expression, marks=pytest.mark.skipif(sys.version_info < (3, minor), reason=reason)
    )


@pytest.mark.parametrize(
    "expression",
    [
        "x[0] if 1 in {1} else 0",  # The test makes a set's display unknown.
        since(14, "t'{x[0]}'.values"),
        since(15, "[*row for row in [x, x]]"),
        since(15, "{**{k: x[0]} for k in 'ab'}"),
    ],
)
def test_newer_syntax_is_left_to_python(expression, tmp_path, monkeypatch):
    monkeypatch.setattr(grammar, "_NODES", grammar._NODES - {"Set"})
    (path := tmp_path / "module.py").write_text(source := MODULE.format(expression))
    new = runpy.run_path(str(path))["new"]
    with pytest.warns(FallbackWarning, match="syntax that tostatic does not know"):
        assert to_static(new, backend="reference")(np.zeros(2)) == new(np.zeros(2))
    expected = source.replace("abs(x)", "__ts__.call(abs)(x)")
    assert convert_source(source) == f"from tostatic import hooks as __ts__\n{expected}"


def test_a_new_field_counts_only_if_it_is_used():
    (node,) = ast.parse("import json").body
    node._fields, node.is_lazy = (*node._fields, "is_lazy"), 0
    assert grammar.unknown_syntax(node) is None
    node.is_lazy = 1
    assert grammar.unknown_syntax(node) == "`Import.is_lazy`"


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="it has newer syntax")
def test_all_the_syntax_of_python_3_12_is_known():
    kinds = [
        kind for group in ast.AST.__subclasses__() for kind in group.__subclasses__() or [group]
    ]
    in_functions = [k for k in kinds if not issubclass(k, ast.mod | ast.type_ignore | ast.slice)]
    own = [kind for kind in in_functions if kind.__module__ == "ast" and "(" in kind.__doc__]
    assert len(own) > 60 and {kind.__name__ for kind in own} <= grammar._NODES
    assert {field for kind in own for field in kind._fields} <= grammar._FIELDS
