"""Runs one compiler pass alone, text in and text out."""

from tostatic.program.parser import parse
from tostatic.program.verify import verify


def assert_rewrites(compiler_pass, before, after=None):
    """With no `after`, the pass must leave the program as it is."""
    program = parse(before)
    verify(program)
    compiler_pass(program)
    verify(program)
    assert str(program) == str(parse(after or before))
