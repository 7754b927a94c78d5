"""The quick `dataclass`, with the standard one as the judge."""

import dataclasses
import inspect
import itertools
from dataclasses import FrozenInstanceError, field, replace

import pytest

from tostatic.program.quick_dataclass import dataclass


def observed(decorator, **options):
    @decorator(**options)
    class Base:
        name: str
        size: int = 1
        note: object = field(default=None, compare=False)

    @decorator(**options, kw_only=True)
    class Child(Base):
        parts: tuple = field(default_factory=tuple)
        weight: float

        def __post_init__(self):
            object.__setattr__(self, "total", self.size * self.weight)

    class Plain(Base):
        pass

    child = Child("a", 2, weight=0.5)
    actions = [
        lambda: (repr(child), vars(child), Child.__match_args__),
        lambda: [(p.name, p.kind) for p in inspect.signature(Child).parameters.values()],
        lambda: vars(replace(child, parts=(1,))),
        lambda: (Base("a") == Base("a", note=3), Base("a") == Base("b"), Base("a") == Plain("a")),
        lambda: len({Base("a"), Base("a", note=3), Base("b")}),
        lambda: Child("a", 2, None, (), 0.5),
        lambda: setattr(child, "size", 3),
        lambda: setattr(child, "other", 3),
        lambda: delattr(child, "name"),
        lambda: setattr(Plain("a"), "size", 3),
        lambda: setattr(Plain("a"), "other", 3),
    ]
    for action in actions:
        try:
            yield action()
        except (TypeError, FrozenInstanceError) as error:
            yield type(error)


@pytest.mark.parametrize(("frozen", "eq"), [*itertools.product([False, True], repeat=2)])
def test_classes_behave_as_the_standard_ones(frozen, eq):
    expected = [*observed(dataclasses.dataclass, frozen=frozen, eq=eq)]
    assert [*observed(dataclass, frozen=frozen, eq=eq)] == expected


def test_a_method_that_the_class_defines_stays():
    @dataclass(frozen=True)
    class Folded:
        text: str

        def __eq__(self, other):
            return self.text.lower() == other.text.lower()

        def __hash__(self):
            return 7

    assert Folded("a") == Folded("A")
    assert hash(Folded("a")) == 7
