"""A fingerprint changes with all that a function does, and not with where it stands."""

import os
import subprocess
import sys

from tostatic.transpiler import fingerprints

TEXT = """
def f(x, k=1):
    def g():
        return x in {"a", "b", "c", 0.0}
    return g() + k.real
"""


def digest(text, file="a.py"):
    namespace = {}
    exec(compile(text, file, "exec"), namespace)
    return fingerprints.of_code(namespace["f"].__code__)


def test_the_file_and_the_first_line_do_not_count():
    assert digest(TEXT) == digest("import math\n\n" + TEXT, "b.py")


def test_each_edit_in_the_function_counts():
    edits = [("0.0", "-0.0"), ("0.0", "0"), ("real", "imag"), ("k=1", "*, k=1"), (" + ", " - ")]
    edits += [(" + ", "  + "), ("    def g", "\n    def g"), ("\n    return g", "\n\n    return g")]
    digests = {digest(TEXT), *(digest(TEXT.replace(*edit)) for edit in edits)}
    assert len(digests) == len(edits) + 1


def test_another_hash_seed_gives_the_same_digests():
    program = f"""
from tostatic.transpiler.fingerprints import of_code, of_tostatic
exec({TEXT!r})
print(of_code(f.__code__).hex(), of_tostatic().hex())
"""
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        printed = subprocess.check_output([sys.executable, "-Pc", program], env=environment)
        assert printed.decode().split() == [digest(TEXT).hex(), fingerprints.of_tostatic().hex()]


def test_an_edit_to_a_source_of_tostatic_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "_PACKAGE", str(tmp_path))
    for folder in ("program", "runtime/cpu/csrc", "transpiler"):
        (tmp_path / folder).mkdir(parents=True)
    header = tmp_path / "runtime/cpu/csrc/a.h"
    header.write_text("1")
    before = fingerprints.of_tostatic.__wrapped__()
    assert fingerprints.of_tostatic.__wrapped__() == before
    os.utime(header, (1, 1))
    assert fingerprints.of_tostatic.__wrapped__() != before
