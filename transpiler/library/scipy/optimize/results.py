"""SciPy's result objects, which are dicts whose items are attributes too."""

from typing import Any

from scipy import optimize

from ...python.containers import PolyfillClass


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
