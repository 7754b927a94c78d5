"""SciPy's result objects, which are dicts whose items are attributes too."""

from typing import Any

import numpy as np
from scipy import optimize

from ...intrinsics import pinned
from ...python.containers import PolyfillClass
from ...subprograms import text_from, with_callbacks
from . import hosts

INT, BOOL, FLOAT, VECTOR, MATRIX = (
    ("int64", 0),
    ("bool", 0),
    ("float64", 0),
    ("float64", 1),
    ("float64", 2),
)


class Result(PolyfillClass):
    real = optimize.OptimizeResult

    def __init__(self, **fields: Any) -> None:
        for name, value in fields.items():
            setattr(self, name, value)

    def realised(self) -> Any:
        made: Any = dict.__new__(self.real)
        made.update(vars(self))
        return made

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


class RootResult(Result):
    real = optimize.RootResults


def root_result(root: Any, iterations: Any, calls: Any, converged: Any, method: str) -> RootResult:
    return RootResult(
        root=root,
        iterations=iterations,
        function_calls=calls,
        converged=converged,
        flag="converged" if converged else "convergence error",
        method=method,
    )


class HostResult(Result):
    """What SciPy's own solver has returned: some fields as values, and the whole as `_data`."""

    @property
    def message(self) -> Any:
        return text_from(hosts.unpickled, self._data, "message")

    def realised(self) -> Any:
        """The program may have changed a field, or hold one of its arrays."""
        fields = dict(vars(self))
        made = hosts.unpickled(fields.pop("_data"))
        for name, value in fields.items():
            if not (np.isscalar(value) and name in made and np.array_equal(value, made[name])):
                made[name] = value
        return made


def solved_by_scipy(name: str, fields: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call SciPy's solver. `fields` maps paths into its result to kinds, such as `VECTOR`.

    Give the pickled result, and the values of the fields.
    """
    wanted = tuple([(path, *kind) for path, kind in fields.items()])
    like = [np.zeros((0,) * ndim, dtype) if ndim else _ZEROS[dtype] for _, dtype, ndim in wanted]
    return with_callbacks(
        hosts.solve, (np.zeros(0, np.uint8), *like), name, wanted, *args, **kwargs
    )


_ZEROS = {"int64": 0, "bool": False, "float64": np.float64(0)}


def result_of(name: str, fields: Any, /, *args: Any, **kwargs: Any) -> Any:
    """For a solver that returns a result object. `fields` maps its names to kinds."""
    found = solved_by_scipy(name, {(key,): kind for key, kind in fields.items()}, *args, **kwargs)
    return HostResult(_data=found[0], **dict(zip(fields, found[1:])))


def require_silence(options: Any) -> None:
    """A program may leave a host call out or make it twice, so that call must print nothing."""
    for name in ("disp", "verbose", "iprint"):
        if options is not None and pinned(
            options.get(name, 0) is not None and options.get(name, 0) > 0
        ):
            raise NotImplementedError
