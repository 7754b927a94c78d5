"""Runs a user's files again and again, as new processes would, and tells what was recorded."""

import contextlib
import importlib
import io
import linecache
import logging
import sys
import textwrap
import uuid
import warnings
from typing import NamedTuple
from unittest import mock

from tostatic.transpiler.persistence import store

HEADER = """\
import dataclasses, enum, functools, math
from typing import NamedTuple
import numpy as np
import tostatic
"""


class Run(NamedTuple):
    result: object
    printed: str
    recorded: list
    loaded: list


class Project:
    """A folder of modules. `main.py` defines `main(compile)`, and calls what `compile` gives."""

    def __init__(self, folder, caplog, backend="reference"):
        self.folder, self.caplog, self.backend = folder, caplog, backend
        self.files, self.salt = {}, uuid.uuid4().hex

    def write(self, **files):
        self.files |= {name: HEADER + textwrap.dedent(text) for name, text in files.items()}

    def edit(self, old, new):
        (name,) = [name for name, text in self.files.items() if old in text]
        self.files[name] = self.files[name].replace(old, new)

    @contextlib.contextmanager
    def _imported(self):
        """Each run has another folder, as a notebook's cell has another name."""
        folder = self.folder / uuid.uuid4().hex
        folder.mkdir()
        for name, text in self.files.items():
            (folder / f"{name}.py").write_text(text)
        sys.path.insert(0, str(folder))
        # pytest imports the checkout under its folder's name, which may be one of these.
        hidden = {name: sys.modules.pop(name) for name in self.files if name in sys.modules}
        try:
            yield importlib.import_module("main")
        finally:
            sys.path.remove(str(folder))
            for name in self.files:
                sys.modules.pop(name, None)
            sys.modules.update(hidden)
            linecache.checkcache()

    def plain(self):
        with self._imported() as main, contextlib.redirect_stdout(io.StringIO()) as printed:
            return Run(main.main(lambda function, **_: function), printed.getvalue(), [], [])

    def run(self):
        """Only the disk is left of earlier runs, and nothing of other projects."""
        key_for = store.key_for

        def compiled(function, **options):
            return main.tostatic.to_static(function, backend=self.backend, **options)

        self.caplog.clear()
        with (
            mock.patch.object(store, "_in_memory", {}),
            mock.patch.object(store, "key_for", lambda *parts: key_for(self.salt, *parts)),
            self.caplog.at_level(logging.INFO, "tostatic"),
            self._imported() as main,
            contextlib.redirect_stdout(io.StringIO()) as printed,
            warnings.catch_warnings(action="ignore", category=main.tostatic.FallbackWarning),
        ):
            result = main.main(compiled)
        verbs = ("recorded", "loaded")
        logged = [[m for m in self.caplog.messages if m.startswith(verb)] for verb in verbs]
        return Run(result, printed.getvalue(), *logged)

    def checked_run(self):
        """It must give what plain Python gives."""
        got, expected = self.run(), self.plain()
        assert (repr(got.result), got.printed) == (repr(expected.result), expected.printed)
        return got
