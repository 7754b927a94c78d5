"""Gives probes to the workers that `multiprocessing` spawns. A forked worker inherits them.

A spawned worker is a new Python process. It unpickles some settings from its parent, and then runs
the script again with `runpy`. One more setting makes it call `prepare_worker` before that.
"""

from __future__ import annotations

import atexit
import functools
import sys
from types import CodeType
from typing import Any

from tostatic.runtime import progress
from .loading import Finder, decoded, with_probes
from .probes import release_probes

_STARTERS = ("multiprocessing.popen_spawn_", "multiprocessing.popen_forkserver")
_IN_WORKER = f"""
try:
    from {__name__} import prepare_worker
except ImportError:
    pass  # The worker is another installation of Python.
else:
    prepare_worker()
"""


def prepare_process() -> None:
    """For the script's own process, and for each worker that it spawns."""
    progress.follows_root_logger = False
    atexit.register(release_probes)  # It comes after the script's own handlers.
    Finder().install()
    sys.meta_path.insert(0, _SpawnWatcher())


class _SpawnWatcher:
    """A finder that finds nothing. It waits for the import of a module that spawns workers."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name.startswith(_STARTERS):
            _add_our_setting()


class _Setting:
    def __reduce__(self) -> Any:
        return exec, (_IN_WORKER, {})


@functools.cache
def _add_our_setting() -> None:
    from multiprocessing import spawn

    settings = spawn.get_preparation_data
    spawn.get_preparation_data = lambda name: settings(name) | {"tostatic": _Setting()}


def prepare_worker() -> None:
    import runpy

    def run_with_probes(code: CodeType, *args: Any, **kwargs: Any) -> Any:
        vars(runpy)["_run_module_code"] = run
        if "__mp_main__" in args:  # The name under which a worker runs the script.
            with open(code.co_filename, "rb") as file:
                code = with_probes(decoded(file.read()), code)
        return run(code, *args, **kwargs)

    prepare_process()
    run: Any = vars(runpy).get("_run_module_code")
    if run:
        vars(runpy)["_run_module_code"] = run_with_probes
