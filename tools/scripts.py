"""Tells `tostatic run SCRIPT` from the other commands, as all that follows SCRIPT is its own."""

import os
from collections.abc import Sequence

_ZIP = b"PK\x03\x04"  # How a saved program begins.


def run_if_script(words: Sequence[str]) -> bool:
    """Run the script, if the command line has one."""
    explain = [*words[1:2]] == ["--explain"]
    path, *args = words[1 + explain :] or ["-"]
    if [*words[:1]] != ["run"] or path.startswith("-") or not _is_script(path, args):
        return False
    from tostatic.transpiler.scripts.main import run_script

    run_script(path, args, explain)
    return True


def _is_script(path: str, args: Sequence[str]) -> bool:
    """Any other file that is given the options of a saved program is taken for a damaged one."""
    start = b""
    if os.path.isfile(path) and os.access(path, os.R_OK):  # To read a pipe would use it up.
        with open(path, "rb") as file:
            start = file.read(len(_ZIP))
    if start == _ZIP or path.endswith(".tsp") or os.path.isdir(path):
        return False
    if path.endswith((".py", ".pyw")) or start.startswith(b"#!"):
        return True
    return os.path.exists(path) and not any(each.startswith(("-o", "--output")) for each in args)
