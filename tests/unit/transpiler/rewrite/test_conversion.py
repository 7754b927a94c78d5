"""Our conversions between Python's trees and gast's give what gast's own do."""

import ast
import sys
from pathlib import Path

import gast
import pytest

from tostatic.transpiler.rewrite.conversion import from_gast, to_gast

RARE = """
@decorate
async def f(a: int, /, b=1, *c: str, d, e=2, **g) -> None:
    global x
    async with a as b:
        async for c in await d:
            yield {**a, 1: lambda *, k=0: k}, f"{a!r:>{b}}", [i async for i in b if i]
    from . import y as z
    try: del a[1:2, ::3]
    except* (A, B) as both: raise C from both
class C(B, metaclass=M):
    x: int = 1
"""
if sys.version_info >= (3, 12):
    RARE += "type T[A: int, *B, **C] = A\ndef g[A](): pass\n"
CASES = Path(__file__).parents[3] / "conformance/python"


def spelled(tree):
    """The classes, fields and positions in a tree of either kind."""
    if isinstance(tree, list):
        return [spelled(each) for each in tree]
    if not isinstance(tree, ast.AST):
        return tree
    names = (*tree._fields, *tree._attributes)
    return type(tree), [spelled(getattr(tree, name, None)) for name in names]


@pytest.mark.parametrize("name", ["", "syntax.py", "patterns.py"])
def test_both_ways_agree_with_gast(name):
    tree = ast.parse((CASES / name).read_text(encoding="utf-8") if name else RARE)
    converted = to_gast(tree)
    assert spelled(converted) == spelled(gast.ast_to_gast(tree))
    assert spelled(from_gast(converted)) == spelled(tree)
