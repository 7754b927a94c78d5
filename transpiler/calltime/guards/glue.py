"""Writes an entry function as glue, which the support library runs in place of the Python one.

Each case here mirrors the `expression` of a source or the `test` of a predicate. A recording with
any other kind keeps its Python entry function.
"""

from __future__ import annotations

from tostatic.runtime.cpu.glue import FIRST, SECOND, Assembler, Glue, NoGlue, Op
from ..markers import UNBOUND
from . import predicates, sources
from .code import Guard
from .guard_set import GuardSet
from .sources import ARGS, KWARGS, Attribute, Known, Source


def entry_glue(guards: GuardSet) -> Glue | None:
    """Its `function` takes the program, a class, and what to call on a result of that class."""
    glue = _GuardAssembler()
    run, special, handler = [glue.constant(None) for _ in range(3)]
    try:
        for step in guards.steps:
            if isinstance(step, Guard):
                glue.require(step.predicate, glue.operand(step.source))
            else:
                glue.variables[step] = glue.operand(step)
        glue.end_guards()
        result = glue.compute(Op.CALL, run, *map(glue.operand, guards.inputs))
        return glue.finish(glue.compute(Op.CALL_IF_TYPE, result, special, handler))
    except NoGlue:
        return None


class _GuardAssembler(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self.variables: dict[Source, int] = {ARGS: FIRST, KWARGS: SECOND}

    def operand(self, thing: object) -> int:
        """What `Code.name` is to the Python function."""
        if not isinstance(thing, Source):
            return self.constant(thing)
        found = self.variables.get(thing)
        return self._read(thing) if found is None else found

    def _read(self, source: Source) -> int:
        match source:
            case Known(value=value):
                return self.constant(value)
            case sources.Global(owner=Known(value=type() as cls), key=key):
                return self._get(self.lookup(vars(cls)), key)
            case sources.Global(owner=owner, key=key) | sources.DictEntry(owner=owner, key=key):
                return self._get(self.operand(owner), key)
            case sources.InstanceAttribute(owner=owner, key=key):
                space = Attribute(owner, "__dict__")
                return self._get(self.variables.setdefault(space, self.operand(space)), key)
            case sources.Item(owner=owner, key=Source() as key):
                return self.compute(Op.ITEM, self.operand(owner), self.operand(key), number=-1)
            case sources.Item(owner=owner, key=key):
                return self.item(self.operand(owner), key)
            case Attribute(owner=owner, key=key):
                return self.attribute(self.operand(owner), key)
            case sources.Field(owner=owner, key=key):
                operands = self.operand(owner), self.lookup(key), self.constant(UNBOUND)
                return self.compute(Op.FIELD, *operands)
            case sources.Cell(owner=owner, key=key):
                return self.item(self.attribute(self.operand(owner), "__closure__"), key)
            case sources.PythonNumber(scalar=scalar):
                return self.compute(Op.METHOD, self.lookup("item"), self.operand(scalar))
            case sources.Computed(owner=owner, key=function):
                return self.compute(Op.CALL, *map(self.operand, (function, owner)))
            case sources.Derived(function=function, operands=others):
                return self.compute(Op.CALL, *map(self.operand, (function, *others)))
            case sources.Scratch():
                return self.call(list)
        raise NoGlue

    def _get(self, owner: int, key: object) -> int:
        name = self.lookup(key) if type(key) is str else self.operand(key)
        return self.compute(Op.GET, owner, name, self.constant(UNBOUND), self.lookup("get"))

    def require(self, predicate: predicates.Predicate, subject: int) -> None:
        match predicate:
            case predicates.HasType(cls=cls):
                self.test(Op.HAS_TYPE, subject, self.operand(cls))
            case predicates.Is(other=other, expected=expected):
                self.test(Op.IS, subject, self.operand(other), number=expected)
            case predicates.Equals(value=value):
                self.test(Op.EQUALS, subject, self.operand(value))
            case predicates.Between(low=low, high=high):
                bits = min(max(min(-low, high + 1), 1).bit_length() - 1, 62)
                self.test(Op.BETWEEN, subject, self.constant(low), self.constant(high), number=bits)
            case predicates.HasLength(length=length):
                self.test(Op.HAS_LENGTH, subject, number=length)
            case predicates.CountDistinct(others=others, count=count):
                self.test(Op.DISTINCT, subject, *map(self.operand, others), number=count)
            case predicates.Satisfies(function=function, operands=operands, expected=expected):
                called = self.operand(function), subject, *map(self.operand, operands)
                self.test(Op.TRUTH, self.compute(Op.CALL, *called), number=expected)
            case _:
                raise NoGlue
