"""References to what is derived from a function, by which another process can find it again."""

from __future__ import annotations

from types import CodeType
from typing import Any

from . import fragments
from .errors import NoSource
from .functions import REWRITTEN, rewrite_code
from .normal_form import NormalForm, Statement, normal_form
from .regions import Region, region_at, whole_function
from .stored import DERIVATIONS, Name, store_of

Reference = tuple[Any, ...]
"""Plain data, which holds no file name and no line number."""


def reference_to(derived: object) -> tuple[CodeType, Reference] | None:
    """The function's code and the way from it to a form, a statement, a region or derived code."""
    if type(derived) is NormalForm:
        return derived.code, ("form", derived.digest)
    if type(derived) is Statement:
        return derived.form.code, ("statement", derived.form.digest, derived.number)
    if type(derived) is Region:
        first = derived.statements[0]
        return first.form.code, ("region", first.form.digest, first.number, derived.is_loop)
    if type(derived) is CodeType and (found := DERIVATIONS.get(id(derived))):
        return found.original, ("code", found.name, found.position)
    return None


def resolve(code: CodeType, module_globals: dict[str, Any], reference: Reference) -> Any:
    """What `reference_to` was given, for today's function. Raises `NoSource` if that is gone."""
    kind, *rest = reference
    if kind == "code":
        name, position = rest
        _derive(code, module_globals, name)
        return store_of(code).linked[name][position]
    form = _form(code, module_globals, rest[0])
    if kind == "form":
        return form
    statement = form.statements[rest[1]]
    return statement if kind == "statement" else region_at(statement, rest[2])


def _form(code: CodeType, module_globals: dict[str, Any], digest: str) -> NormalForm:
    form = normal_form(code, module_globals)
    if form.digest != digest:
        raise NoSource(f"the statements of `{code.co_name}` have changed")
    return form


def _derive(code: CodeType, module_globals: dict[str, Any], name: Name) -> CodeType:
    if name == REWRITTEN:
        return rewrite_code(code, module_globals)
    digest, kind, *options = name
    form = _form(code, module_globals, digest)
    if kind == "region":
        return region_at(form.statements[options[0]], options[1]).code
    return fragments.fragment(form, *options) if kind == "fragment" else whole_function(form)
