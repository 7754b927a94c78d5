"""The normal form of a function: desugared, without jumps, and as a tree of `Statement`s.

The recorder and the Python tier both run it. So a statement, with the variables that are live
there, is a point at which either can take over from the other. See docs/deoptimisation.md.

These classes hold only facts, which the disk cache keeps. The syntax is in `normal_tree`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from types import CodeType
from typing import TYPE_CHECKING, Any

from tostatic.program.location import Location
from ..probed import without_probes
from .code_objects import deep_stack, is_rewritten
from .errors import NoSource
from .reserved import Adapted
from .stored import Name, Store, store_of

if TYPE_CHECKING:
    from .normal_tree import NormalTree

Names = frozenset[str]

_forms: dict[Store, NormalForm | NoSource] = {}


def normal_form(code: CodeType, module_globals: dict[str, Any]) -> NormalForm:
    """Raises `NoSource` if the function has no source, or none that both tiers could share."""
    code = without_probes(code)
    if (store := store_of(code)) not in _forms:
        with deep_stack():
            try:
                _forms[store] = _forms.get(store) or NormalForm(code, module_globals, store)
            except NoSource as error:
                _forms[store] = type(error)(*error.args)  # Its traceback would keep frames.
    if isinstance(found := _forms[store], NoSource):
        raise type(found)(*found.args)
    return found


class NormalForm:
    # Functions with equal code may differ in statements that Python has dropped as dead. So all
    # that is derived later is made from this text, and is stored under its digest.
    text: str
    digest: str
    class_name: str | None
    is_generator: bool
    delegates: bool  # It has a `yield from`.
    result: str  # The variable that holds it.
    returned: str  # The flag that an early `return` sets, if there is one.
    parameters: tuple[str, ...]
    locals: Names
    variables: Names
    cells: Names  # Closures share these, so they are the same cells in both tiers.
    frame_names: tuple[str, ...]  # The cells of a frame in the Python tier, in their order.

    def __init__(self, code: CodeType, module_globals: dict[str, Any], store: Store) -> None:
        if is_rewritten(code):
            raise NoSource(f"`{code.co_name}` has been converted")
        self.code, self._store = code, store
        self._tree: NormalTree | None = None
        facts, body = store.value(("normal form",), lambda: self._analyse(module_globals))
        vars(self).update(facts)
        self.statements: list[Statement] = []  # All of them, at every depth.
        self.body = self.block(body, None)

    def _analyse(self, module_globals: dict[str, Any]) -> object:
        from .source import find_definition

        definition = find_definition(self.code, module_globals)
        from .facts import facts_of_function
        from .normal_tree import NormalTree

        self._tree = NormalTree(self.code, definition)
        return facts_of_function(self._tree)

    def block(self, described: list[Any], parent: Statement | None) -> list[Statement]:
        block: list[Statement] = []
        for facts, blocks in described:
            block.append(Statement(self, parent, block, facts, blocks))
        return block

    def derived(self, name: Name, make: Callable[[NormalTree], CodeType]) -> CodeType:
        """The code with this name. `make` compiles it, unless it is stored."""
        return self._store.code((self.digest, *name), lambda: make(self._syntax()), self.statements)

    def _syntax(self) -> NormalTree:
        if self._tree is None:
            from .normal_tree import NormalTree
            from .source import parse_definition

            definition = parse_definition(self.text, self.code, self.class_name)
            self._tree = NormalTree(self.code, definition)
        return self._tree


class Statement:
    line_offset: int  # From the function's first line.
    refusal: str  # What it is, if it can never be recorded.
    context: str  # For a `try` that stands for a `with`, the variable of what is entered.
    is_loop: bool
    is_for: bool
    is_if: bool
    is_try: bool
    is_yield: bool
    has_stop: bool  # It is a loop that can be left early.
    yields: bool  # It is a `yield`, or holds one.
    repeats: bool  # It has a loop or a comprehension.
    rest_repeats: bool  # It or a later statement of its block does.
    calls_in_header: bool  # A `for` loop runs over a generator, or over a call but `range`.
    may_retype_array: bool  # It looks as if it changed the shape, dtype or flags of an array.
    leads_to_raise: bool  # It is on an error path: in a handler, or before `raise` or `sys.exit`.
    must_survive_interrupt: bool  # Ctrl-C would lead to a handler or a `finally` around it.
    can_run_whole: bool  # CPython may run it. A generator would hide `StopIteration` from a `try`.
    reads: Names  # The variables that it mentions, other than to assign them.
    writes: Names
    outputs: tuple[str, ...]  # Those that it writes and that are live after it.
    stores_into: Names  # Those that it subscripts on the left of an assignment.
    captures: Names  # Those that closures or generators made in it may read later.
    rebinds_early: Names  # Those that it reads, and may rebind before its last step.
    live_before: Names
    live_after: Names
    live_on_error: Names  # What a handler or a `finally` around it may go on to read.
    calls: list[tuple[int, ...]]  # See `waiting.number_calls`.
    source: int | Adapted  # What a `for` loop runs over, made of the operands of its header.

    def __init__(
        self,
        form: NormalForm,
        parent: Statement | None,
        block: list[Statement],
        facts: dict[str, Any],
        blocks: list[Any],
    ) -> None:
        vars(self).update(facts)
        self.form, self.parent, self.block = form, parent, block
        self.index, self.number = len(block), len(form.statements)
        self.path: tuple[Statement, ...] = (*parent.path, self) if parent else (self,)
        self.depth = len(self.path) - 1
        self.live_before ^= block[-1].live_after if block else Names()  # See `facts`.
        self.live_after ^= self.live_before
        self.source = _adapted(self.source)
        form.statements.append(self)
        self.blocks = [form.block(each, self) for each in blocks]

    def __repr__(self) -> str:
        return f"line {self.location.line}"

    @property
    def location(self) -> Location:
        code = self.form.code
        return Location(code.co_filename, code.co_firstlineno + self.line_offset, code.co_name)

    def walk(self) -> Iterator[Statement]:
        yield self
        for block in self.blocks:
            for each in block:
                yield from each.walk()


def _adapted(source: Any) -> int | Adapted:
    """`marshal` takes only plain tuples."""
    return source if type(source) is int else Adapted(source[0], tuple(map(_adapted, source[1])))
