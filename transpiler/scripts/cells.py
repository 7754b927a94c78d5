"""The cell magic `%%to_static`. While its cell runs, the user's functions have probes too."""

from __future__ import annotations

import ast
import contextlib
import functools
import gc
import linecache
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand, output_can_be_silenced

from ..probed import nested_codes, without_probes
from ..quiet import quietly
from .loading import Finder, remove_probes, with_probes
from .probes import is_bytecode_read
from .profile import Profile
from .tracebacks import hide_our_frames


def register(shell: Any) -> None:
    def to_static(line: str, cell: str) -> Any:
        """Run the cell with its loops and functions compiled, where that pays.

        With `--explain`, end with where the time went.
        """
        if line.split() not in ([], ["--explain"]):
            raise UsageError("%%to_static takes only the option --explain")
        profile = _CellProfile(shell) if line.split() else None
        try:
            with _probes_in_functions(shell.user_global_ns):
                return _run(shell, cell)
        except BaseException as error:
            _show_only_the_cell(shell, error)
            raise
        finally:
            if profile:
                profile.finish()

    shell.register_magic_function(output_can_be_silenced(no_var_expand(to_static)), "cell")


def _run(shell: Any, cell: str) -> Any:
    """A comment stands for the magic's own line, so that the others keep their numbers."""
    text = "# %%to_static\n" + "\n" * _blank_lines(cell) + shell.transform_cell(cell)
    file = shell.compile.cache(text, _number_of_cell(shell), raw_code=text)
    statements = shell.compile.ast_parse(text, filename=file).body
    last = None
    if statements and type(node := statements[-1]) is ast.Expr:
        last = shell.compile(ast.Expression(statements.pop().value), file, "eval")
        *lines, line = text.split("\n")[: node.lineno]
        text = "\n".join([*lines, line.encode()[: node.col_offset].decode()])
    original = shell.compile(ast.Module(statements, []), file, "exec")
    scopes = shell.user_global_ns, shell.user_ns
    exec(with_probes(text, original) if scopes[0] is scopes[1] else original, *scopes)
    return last and eval(last, *scopes)


def _blank_lines(cell: str) -> int:
    """Those at its start, which IPython drops."""
    return cell[: len(cell) - len(cell.lstrip())].count("\n")


def _number_of_cell(shell: Any) -> int:
    result = shell.displayhook.exec_result
    return int(getattr(result, "execution_count", None) or shell.execution_count)


@contextlib.contextmanager
def _probes_in_functions(scope: dict[str, Any]) -> Iterator[None]:
    """In those of the other cells and of the user's modules, whenever they are imported."""
    finder, before = Finder(), dict[FunctionType, CodeType]()
    is_users = functools.cache(finder.is_users)
    in_file = functools.cache(lambda file: _probed(file, "".join(linecache.getlines(file))))
    try:
        objects = [] if is_bytecode_read() else gc.get_objects()
        for each in [each for each in objects if type(each) is FunctionType]:
            code, module = each.__code__, each.__globals__
            name, file = str(module.get("__name__")), code.co_filename
            is_own = module is scope or (file == module.get("__file__") and is_users(name, file))
            if is_own and (probed := in_file(file).get(code)):
                before[each], each.__code__ = code, probed
        del objects  # The cell may want to free some of them.
        finder.install()
        yield
    finally:
        finder.remove()
        for each, code in before.items():
            if without_probes(each.__code__) is not each.__code__:
                each.__code__ = code
        remove_probes()


@functools.lru_cache(maxsize=1024)
def _probed(file: str, text: str) -> dict[CodeType, CodeType]:
    """By the code that Python makes of this text: as a module, or one statement at a time."""
    try:
        with quietly():
            tree = ast.parse(text)
            whole = compile(tree, file, "exec", dont_inherit=True)
            parts = [ast.Module([each], []) for each in tree.body]
            alone = [compile(each, file, "exec", dont_inherit=True) for each in parts]
    except (SyntaxError, ValueError):
        return {}
    probed = [c for c in nested_codes(with_probes(text, whole)) if without_probes(c) is not c]
    by_place = {(code.co_qualname, code.co_firstlineno): code for code in probed}
    codes = (code for each in (whole, *alone) for code in nested_codes(each))
    return {c: new for c in codes if (new := by_place.get((c.co_qualname, c.co_firstlineno)))}


def _show_only_the_cell(shell: Any, error: BaseException) -> None:
    """IPython would begin the traceback with its call of the magic."""
    hide_our_frames(error)
    own = error.__traceback__

    def render() -> Any:
        del vars(error)["_render_traceback_"]
        return shell.InteractiveTB.structured_traceback(type(error), error, own, tb_offset=0)

    if not hasattr(error, "_render_traceback_") and not isinstance(error, SyntaxError | SystemExit):
        vars(error)["_render_traceback_"] = render


class _CellProfile(Profile):
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        super().__init__()

    def name_of(self, file: str) -> str:
        label = self._shell.compile.format_code_name(file)
        return str(label[1]) if label else super().name_of(file)
