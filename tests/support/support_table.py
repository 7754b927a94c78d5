"""Write docs/support.md, by recording and running one call of each function of NumPy.

Run it as `python tests/support/support_table.py`.
"""

import ast
import collections
import inspect
import tempfile
import warnings
from pathlib import Path

import numpy as np

import tostatic
from derivatives import gradient_status
from library_calls import EXACT, ROUNDED
from numpy_calls import arguments, as_functions, single_calls
from other_calls import NOT_ABOUT_ARRAYS, OTHER
from tostatic.transpiler.registry import MEANINGS, Role

PAGE = Path(__file__).parents[2] / "docs" / "support.md"
Status = collections.namedtuple("Status", "runs gradient")
UNTRIED = Status("fallback", "")  # What a newer NumPy adds counts against the share.
RELEASE = "2.4"
MODULES = {"np": np, "np.linalg": np.linalg, "np.fft": np.fft}
INTRODUCTION = """\
# NumPy support

Of the {total} public array functions and ufuncs in `numpy`, `numpy.linalg` and `numpy.fft`,
{recorded} ({share:.1%}) record with `full_graph=True`: {native} run natively and {host} as host
calls. The count leaves out functions for files, text, dates and settings. The draws of
`numpy.random` are [native too](native.md#random-draws).

`python tests/support/support_table.py` writes this page from one recorded call of each function,
under NumPy {release}.

| Runs as | Meaning |
|---|---|
| native | Part of the compiled program, and fused with the code around it. |
| host call | The compiled program calls NumPy's own function and goes on. |
| fallback | Python runs the statement, as a graph break. |

Where "Compiled parameters" lists any, a call with another keyword (`out=` aside) is a host call
with no gradient. So is a rare form of a listed one, such as `np.pad(mode="median")`, and an
argument of an odd type, such as the offset in `np.triu(a, 1.5)`. "Gradient" is blank where that
call takes no float input to a float result.

## Where the size decides
A size is *known* if it is a literal, or an argument's axis of at most 4 that has not varied.

- `@`, `matmul`, `dot`, `tensordot` and `einsum` are native with a vector operand, with integers or
  booleans, or with a known inner size of at most 8. So are matrices whose sides are all known and
  at most 12. Other products are [library calls](native.md#library-calls).
  `einsum` takes its operands in the cheapest order.
- `linalg.solve`, `inv` and `det` are native for real matrices of a known size of at most 6, or 3
  in a stack. Other matrices go to LAPACK, and so does a system that proves nearly singular.

## What NumPy leaves open
- `np.searchsorted` and `np.interp` need sorted input. Other input may give other meaningless
  results than NumPy's.
- Warnings such as "Mean of empty slice" and "All-NaN slice" are not emitted; the NaN is the same.
"""


def public_functions():
    return {
        f"{prefix}.{name}": function
        for prefix, module in MODULES.items()
        for name in sorted(module.__all__)
        if callable(function := getattr(module, name))
        and not isinstance(function, type)
        and name not in NOT_ABOUT_ARRAYS
    }


def subject(call):
    """The name of the function, method or attribute that a call is an example of."""
    for node in ast.walk(ast.parse(call)):
        if isinstance(node, ast.Attribute):
            if ast.unparse(node.value) in MODULES:
                return ast.unparse(node)
            if hasattr(np.ndarray, node.attr):
                return f"ndarray.{node.attr}"
    return ""


def examples():
    """The first call of each function in the tables, and a made-up one for each ufunc."""
    found = {}
    for call in single_calls(OTHER + EXACT + ROUNDED):
        found.setdefault(subject(call), call)
    for name, function in public_functions().items():
        if isinstance(function, np.ufunc) and not function.signature:
            operand = (
                "v" if "d" * function.nin in [t[: function.nin] for t in function.types] else "i"
            )
            found[name] = f"{name}({', '.join([operand] * function.nin)})"
    return found


def runs_as(function, args):
    compiled = tostatic.to_static(function, full_graph=True, backend="reference")
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled(*args)
    except tostatic.ConversionError:
        return "fallback"
    return "host call" if compiled.stats.host_calls else "native"


def status(function, call):
    runs = runs_as(function, arguments(call, "float64"))
    gradient = "" if runs == "fallback" else gradient_status(function, arguments(call, "float64"))
    return Status(runs, gradient)


def survey():
    """The status of each function, and of each method and attribute of arrays."""
    calls = examples()
    names = [*public_functions(), *sorted(n for n in calls if n.startswith("ndarray."))]
    with tempfile.TemporaryDirectory() as folder:
        functions = as_functions([calls[name] for name in names if name in calls], Path(folder))
        return {
            name: status(functions[calls[name]], calls[name]) if name in calls else UNTRIED
            for name in names
        }


def compiled_parameters(target):
    if target not in MEANINGS[Role.DECOMPOSITION] or not callable(target):
        return ""
    return ", ".join(
        f"`{name}`" for name in inspect.signature(MEANINGS[Role.DECOMPOSITION][target]).parameters
    )


def page(statuses):
    functions = public_functions()
    counts = collections.Counter(statuses[name].runs for name in functions)
    recorded = len(functions) - counts["fallback"]
    text = INTRODUCTION.format(
        release=RELEASE,
        total=len(functions),
        recorded=recorded,
        share=recorded / len(functions),
        native=counts["native"],
        host=counts["host call"],
    )
    sections = collections.defaultdict(list)
    for name, (runs, gradient) in statuses.items():
        owner, _, short = name.rpartition(".")
        target = functions.get(name) or getattr(np.ndarray, short)
        title = "Ufuncs" if isinstance(target, np.ufunc) else f"`{owner.replace('np', 'numpy')}`"
        sections[title].append(
            f"| `{short}` | {runs} | {gradient} | {compiled_parameters(target)} |\n"
        )
    for title, rows in sections.items():
        text += f"\n## {title}\n| Name | Runs as | Gradient | Compiled parameters |\n"
        text += "|---|---|---|---|\n" + "".join(rows)
    return text


if __name__ == "__main__":
    PAGE.write_text(page(survey()), encoding="utf-8", newline="\n")
