"""Runs a script as `python script.py` does, in this process."""

from __future__ import annotations

import atexit
import builtins
import os
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType

from .loading import decoded, with_probes
from .tracebacks import hide_our_frames
from .workers import prepare_process

_OUR_FRAMES = 20  # Below the script's, and those of a probe above them.
_RUNNING: list[object] = []  # It keeps the script's probes for the profile.


def run_script(path: str, args: Sequence[str], explain: bool = False) -> None:
    """An error of the script's passes on, so that Python ends the process in its own way."""
    file = os.path.join(os.getcwd(), path)
    loader = SourceFileLoader("__main__", file)
    try:
        source = loader.get_data(file)
    except OSError as error:
        reason = f"[Errno {error.errno}] {error.strerror}"
        print(f"tostatic: can't open file {file!r}: {reason}", file=sys.stderr)
        raise SystemExit(2) from None
    prepare_process()
    if explain:
        from .profile import Profile

        atexit.register(Profile().finish)  # It comes after the script's threads and handlers.
    try:
        original = compile(source, file, "exec", dont_inherit=True)
        code = with_probes(decoded(source), original)
        _RUNNING.append(code)
        exec(code, vars(_become_main(loader, [path, *args])))
    except BaseException as error:
        if not isinstance(error, SystemExit):
            _report_later(error)
        raise


def _become_main(loader: SourceFileLoader, argv: list[str]) -> ModuleType:
    module = ModuleType("__main__")
    vars(module).update(__loader__=loader, __annotations__={}, __builtins__=builtins)
    vars(module).update(__file__=loader.path, __cached__=None)
    if sys.version_info >= (3, 14):
        del vars(module)["__annotations__"]
    sys.modules["__main__"], sys.argv[:] = module, argv
    if not sys.flags.safe_path:
        sys.path[:1] = [os.path.dirname(os.path.realpath(loader.path))]
    sys.setrecursionlimit(sys.getrecursionlimit() + _OUR_FRAMES)
    return module


def _report_later(error: BaseException) -> None:
    """Python is about to call `sys.excepthook`. Have it show only the script's frames."""
    hide_our_frames(error)
    hook, own = sys.excepthook, error.__traceback__

    def report(cls: type[BaseException], given: BaseException, _: TracebackType | None) -> None:
        sys.excepthook = hook
        if given is error:
            sys.last_traceback = BaseException.with_traceback(given, own).__traceback__
        hook(cls, given, given.__traceback__)

    sys.excepthook = report
