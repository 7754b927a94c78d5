"""A user's module as a type checker sees it. `scripts/lint` gives it to mypy; it is never run.

Each `type: ignore` marks a call that mypy must reject, since strict mode reports an unused one.
"""

from typing import assert_type

from tostatic import not_to_static, to_static


@to_static
def bare(x: float, *, steps: int = 1) -> float:
    return x * steps


@to_static(full_graph=True, backend="reference")
def with_options(x: float) -> int:
    return int(x)


@not_to_static
def log(text: str) -> None:
    print(text)


@not_to_static(returns=float)
def measure(channel: int) -> float:
    return 0.5 * channel


class Model:
    @to_static
    def step(self, dt: float) -> float:
        return dt

    @classmethod
    @to_static
    def of_class(cls, dt: float) -> float:
        return dt

    @staticmethod
    @to_static(full_graph=True)
    def of_nothing(dt: float) -> float:
        return dt

    @not_to_static(returns=float)
    def read(self, channel: int) -> float:
        return 0.5 * channel


assert_type(bare(1.0, steps=2), float)
assert_type(bare.stats.recordings, int)
assert_type(with_options(1.0), int)
assert_type(measure(1), float)
assert_type(Model().step(0.1), float)
assert_type(Model.step(Model(), 0.1), float)
assert_type(Model.of_class(0.1) + Model().of_class(0.1), float)
assert_type(Model.of_nothing(0.1) + Model().of_nothing(0.1), float)
assert_type(Model().read(1), float)

bare("1")  # type: ignore[arg-type]
bare(1.0, stpes=2)  # type: ignore[call-arg]
bare.explain()  # type: ignore[call-arg]
with_options()  # type: ignore[call-arg]
log(1)  # type: ignore[arg-type]
measure("1")  # type: ignore[arg-type]
Model().step("0.1")  # type: ignore[arg-type]
Model.of_class("0.1")  # type: ignore[arg-type]
Model().of_nothing("0.1")  # type: ignore[arg-type]
Model().read()  # type: ignore[call-arg]
