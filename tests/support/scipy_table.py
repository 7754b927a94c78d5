"""Write docs/scipy-support.md, by recording and running one call of each function in the tables.

Run it as `python tests/support/scipy_table.py`.
"""

import ast
import collections
import functools
import inspect
import tempfile
import warnings
from pathlib import Path

import numpy as np

from numpy_calls import arguments
from scipy_calls import function_of, rows
from support_table import runs_as

PAGE = Path(__file__).parents[2] / "docs" / "scipy-support.md"
RELEASE = "1.17"
DERIVATIVES = {2: "second order", 1: "first order", 0: "not tested"}
INTRODUCTION = f"""\
# SciPy support

`python tests/support/scipy_table.py` writes this page from the calls that the tests hold against
SciPy {RELEASE} and against finite differences. [SciPy](scipy.md) has the options and the limits.

*Native* functions are part of the compiled program. For a *host call*, the program calls SciPy or
NumPy and goes on; that may depend on the arguments, and the table goes by one call. Derivatives
are in both modes. A function that is not listed still runs, as a host call or a graph break.
"""


def subjects(row):
    """The modules and names of the functions, classes and distributions that a call names."""
    scope = {"np": np} | vars(row.table)
    for node in ast.walk(ast.parse(row.call)):
        if isinstance(node, ast.Attribute) and (owner := module_named(node.value, scope)):
            is_listed = owner.__name__.startswith(("scipy.", "numpy.polynomial"))
            if is_listed and not inspect.ismodule(getattr(owner, node.attr)):
                yield owner.__name__, node.attr


def module_named(node, scope):
    found = scope.get(node.id) if isinstance(node, ast.Name) else None
    if isinstance(node, ast.Attribute):
        found = getattr(module_named(node.value, scope), node.attr, None)
    return found if inspect.ismodule(found) else None


@functools.cache
def way_of_running(row):
    """None for a call that is there for its error."""
    with tempfile.TemporaryDirectory() as folder:
        function = function_of(row, Path(folder))
        try:
            with warnings.catch_warnings(action="ignore"):
                function(*arguments(row.call, "float64"))
        except Exception:
            return None
        return runs_as(function, arguments(row.call, "float64"))


def survey():
    """For each module, the names that run in one way and have derivatives of one order."""
    examples, found = collections.defaultdict(list), collections.defaultdict(dict)
    for row in rows():
        for subject in subjects(row):
            examples[subject].append(row)
    for (module, name), among in sorted(examples.items()):
        among.sort(key=lambda row: (-row.order, len({*subjects(row)})))
        if best := next(filter(way_of_running, among), None):
            found[module].setdefault((way_of_running(best), best.order), []).append(name)
    return found


def page():
    text = INTRODUCTION
    for module, groups in survey().items():
        text += f"\n## `{module}`\n| Runs as | Derivatives | Names |\n|---|---|---|\n"
        for (runs, order), names in sorted(groups.items(), reverse=True):
            text += f"| {runs} | {DERIVATIVES[order]} | `{'`, `'.join(names)}` |\n"
    return text


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
