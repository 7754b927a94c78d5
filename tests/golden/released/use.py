"""Loads and uses each pickle of the first release: `python use.py FILE.pickles`.

Nothing imports tostatic before the first pickle does, as in a worker process.
"""

import pickle
import sys
import warnings
from pathlib import Path

import numpy as np

X = np.array([1.0, 2.0, 3.0])


def compiled(function):
    from tostatic import to_static

    return to_static(function, full_graph=True, backend="reference")


def gradient(function):
    from tostatic import grad

    return grad(compiled(lambda x: function(x).sum()))(X)


def public(name):
    import tostatic

    return getattr(tostatic, name)


# For each pickle: what to do with its object, and what must come out.
USES = {
    "compiler_error": (str, "no compiler"),
    "by_name": (lambda f: f(X), 15),
    "by_parts": (lambda f: (f(X), f.backend, f.stats.recordings), (14, "reference", 1)),
    "callable_object": (lambda f: f(X), 28),
    "method": (lambda f: f(X), 28),
    "decorator": (lambda decorate: decorate(lambda x: x.sum())(X), 6),
    "not_to_static": (lambda f: (f(X), compiled(lambda x: f(x) + 1)(X)), (3, 4)),
    "grad": (lambda f: f(X), 2 * X),
    "grad_of_method": (lambda f: f(X), 4 * X),
    "grad_with_options": (lambda f: f(X), ((2 * X,), 1)),
    "grad_sparse": (lambda f: f(X).to_dense(), [1, 0, 1]),
    "value_and_grad": (lambda f: f(X), (14, 2 * X)),
    "jvp": (lambda f: f((X,), (X,)), (14, 28)),
    "hvp": (lambda f: f((X,), (X,)), 2 * X),
    "vjp": (lambda f: f(X)[1](1.0), 2 * X),
    "custom_vjp": (lambda f: (f(X), gradient(f)), (X / 2, [3, 3, 3])),
    "loaded": (lambda f: f(X), 14),
    "grad_of_loaded": (lambda f: f(X), 2 * X),
    "selected_rows": (lambda g: (type(g), g.to_dense()), lambda: (public("SelectedRows"), [0, 4, 0])),
    "stats": (lambda stats: stats.fallbacks, 0),
    "conversion_error": (
        lambda error: (type(error), str(error).partition("\n")[0]),
        lambda: (public("ConversionError"), "user_code.py:42: a `try` statement cannot be recorded"),
    ),
    "fallback_warning": (type, lambda: public("FallbackWarning")),
    "file_format_error": (type, lambda: public("FileFormatError")),
    "public_names": (lambda found: [n for n in found if found[n] is not public(n)], []),
    "local": (lambda f: f(X), 28),
    "uses_globals": (lambda f: f(X), 4 * np.array([5, 2, 3]) + 38),
    "grad_of_local": (lambda f: f(X), 4 * X),
    "local_not_to_static": (lambda f: compiled(lambda x: f(x) + 1)(X), 4),
    "local_custom_vjp": (gradient, [3, 3, 3]),
    "converted_function": (lambda f: (f(X), compiled(f)(X)), (14, 14)),
}

assert "tostatic" not in sys.modules
for name, data in pickle.loads(Path(sys.argv[1]).read_bytes()).items():
    use, expected = USES[name]
    print(name, flush=True)
    with warnings.catch_warnings(action="error"):
        found = use(pickle.loads(data))
    np.testing.assert_equal(found, expected() if callable(expected) else expected)
