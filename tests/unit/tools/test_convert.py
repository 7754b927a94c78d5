"""`tostatic convert`, as a user runs it."""

import codecs
import sys
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

from rewriting import run_module
from tostatic.cli import main
from tostatic.tools.convert import convert_source
from tostatic.transpiler.rewrite import is_rewritten

IMPORT = "from tostatic import hooks as __ts__"
SIMPLE = b"def f(x):\n    return abs(x)\n"
CONVERTED = f"{IMPORT}\ndef f(x):\n    return __ts__.call(abs)(x)\n".encode()

MODULE = '''\
#!/usr/bin/env python
"""A module."""
from __future__ import annotations

# This comment belongs to LIMIT.
LIMIT   =   [ 1,2 ]  # odd spacing

def relax(u, steps : int = 3):  # the signature stays
    """So does the
       docstring."""
    def mean(a, b):
        """Two
        lines."""
        return (a + b) / 2 if a else b
    for _ in range(steps):
        if u[0] > LIMIT[1]:
            break
        u[0] += mean(u[0], u[1])
    return u, mean.__doc__

def squares(n):
    for i in range(n):  # a generator keeps its text
        yield i * i

class Grid:
    size = lambda self: len(LIMIT)
    def area(self): return self.size() ** 2
'''


def convert(*args, **options):
    return CliRunner().invoke(main, ["convert", *map(str, args)], catch_exceptions=False, **options)


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "module.py"
    path.write_bytes(SIMPLE)
    return path


def test_output_is_golden_idempotent_and_behaves_as_the_input(golden):
    text = convert("-", input=MODULE).stdout
    assert text == golden("convert/module.txt", text)
    assert convert_source(text) == text
    plain, converted = run_module(MODULE), run_module(text)
    assert converted["relax"]([1, 1]) == plain["relax"]([1, 1])
    assert list(converted["squares"](3)) == [0, 1, 4]
    assert converted["Grid"]().area() == 4
    assert is_rewritten(converted["relax"].__code__)
    assert not is_rewritten(converted["squares"].__code__)


def test_a_standard_library_module_still_works():
    converted = run_module(convert_source(Path(textwrap.__file__).read_text()))
    options = {"width": 30, "max_lines": 9, "initial_indent": "> "}
    assert converted["wrap"](MODULE, **options) == textwrap.wrap(MODULE, **options)
    assert converted["dedent"]("  a\n   b\n") == "a\n b\n"


BODY = "def f(x):\n    if x:\n        return str(x) + 'é\\u20ac'\n"
FORMS = {
    "bom": codecs.BOM_UTF8 + BODY.encode(),
    "crlf": BODY.replace("\n", "\r\n").encode(),
    "cr": BODY.replace("\n", "\r").encode(),
    "latin-1": b"#!/bin/python\n# coding: latin-1\n" + BODY.encode("latin-1"),
    "tabs": ("if 1:\n" + textwrap.indent(BODY, "    ")).replace("    ", "\t").encode(),
    "form feeds": ("\f\n\f" + BODY.replace("    if", "\f    if") + "\f\n").encode(),
    "non-ascii names": "def f(größe): ñ = 'é€'; return größe and str(größe) + ñ".encode(),
    "semicolons": b"'doc'; import os\ndef f(x): 'doc'; return x and str(x) + '\\xe9\\u20ac';\n",
    "continued": b"def f(x): \\\n  return x and str(x) + '\\xe9\\u20ac'\n",
    "decorated": b"@(\n  lambda f: f\n)\n" + BODY.encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_file_that_python_accepts(form):
    after = convert("-", input=FORMS[form]).stdout_bytes
    assert b"__ts__.call(str)" in after
    assert run_module(after)["f"](1) == "1é€"
    assert convert("-", "--check", input=after).exit_code == 0
    assert after.startswith(codecs.BOM_UTF8) == (form == "bom")
    assert after.count(b"\r\n") == (after.count(b"\n") if form == "crlf" else 0)


def test_control_characters_in_a_nested_docstring_survive():
    text = "def f():\n    def g():\n        'a\\r\\n\\f b'\n    return g.__doc__\n"
    assert run_module(convert_source(text))["f"]() == run_module(text)["f"]()


@pytest.mark.skipif(sys.version_info < (3, 12), reason="type parameters came with Python 3.12")
def test_type_parameters_and_aliases():
    text = (
        "def f[T](x: T):\n    if x:\n        type A = list[T]\n    return A.__value__, f'{x!r}'\n"
    )
    assert str(run_module(convert_source(text))["f"](1)) == "(list[T], '1')"


def test_the_input_is_neither_run_nor_overwritten_unasked(source):
    source.write_bytes(SIMPLE + b"raise SystemExit(9)\n")
    result = convert(source)
    assert (result.exit_code, result.stdout_bytes) == (0, CONVERTED + b"raise SystemExit(9)\n")
    assert source.read_bytes().startswith(SIMPLE)


def test_converting_in_place_keeps_permissions_and_passes_the_check(source):
    source.chmod(0o750)
    result = convert(source, "--check")
    assert (result.exit_code, result.stderr) == (1, f"{source}: would be converted\n")
    assert convert(source, "-o", source).exit_code == 0
    assert (source.read_bytes(), source.stat().st_mode & 0o777) == (CONVERTED, 0o750)
    assert convert(source, "--check").exit_code == 0


def test_diff(source):
    assert convert(source, "--diff").stdout == (
        f"--- {source}\n+++ {source}\n@@ -1,2 +1,3 @@\n+{IMPORT}\n def f(x):\n"
        "-    return abs(x)\n+    return __ts__.call(abs)(x)\n"
    )


def test_a_folder_is_converted_with_its_data_and_past_a_bad_file(tmp_path):
    given = {"bad.py": b"def (", "pkg/a.py": SIMPLE, "pkg/table.csv": b"\xff", ".git/x.py": SIMPLE}
    for name, content in given.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    out = tmp_path / "out"
    for _ in range(2):
        result = convert(tmp_path, "-o", out)
        assert (result.exit_code, result.stderr) == (1, f"{tmp_path}/bad.py:1:5: invalid syntax\n")
    written = {str(p.relative_to(out)): p.read_bytes() for p in out.rglob("*") if p.is_file()}
    assert written == {"pkg/a.py": CONVERTED, "pkg/table.csv": b"\xff"}


@pytest.mark.parametrize(
    ("content", "start"),
    [
        (b"x = 1\nreturn x\n", "<stdin>:2:1: 'return' outside function"),
        (b"\n\nx = '\xe9'\n", "<stdin>:3:6: not valid utf-8"),
        (b"# coding: nonsense\n", "<stdin>:1:1: unknown encoding"),
        (b"x = 1\0\n", "<stdin>:1:6: source code"),
        (b"\r\n\rx = '\xc3\xa9\0'\n", "<stdin>:3:7: source code"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_position(content, start):
    result = convert("-", input=content)
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.startswith(start)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(source, monkeypatch):
    def fill_the_disk(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    result = convert(source, "-o", source)
    assert (result.exit_code, result.stderr) == (1, f"{source}: No space left on device\n")
    assert (list(source.parent.iterdir()), source.read_bytes()) == ([source], SIMPLE)


def test_usage_mistakes_exit_with_2(source):
    folder = source.parent
    for args in (
        [folder / "no.py"],
        [folder],
        [folder, "-o", source],
        [source, "--diff", "-o", "x"],
    ):
        assert convert(*args).exit_code == 2
