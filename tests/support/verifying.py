"""Runs the verifier on every program as it was recorded or differentiated, and after each pass."""

from tostatic.program.verify import InvalidProgram, verify
from tostatic.transpiler import passes

_PASSES = passes.PASSES


def _verifier(stage):
    def check(program):
        try:
            verify(program)
        except InvalidProgram as error:
            # Not an `Exception`, which a test could take for the error that NumPy raises.
            raise BrokenProgram(f"after {stage}: {error}\n{program}") from error

    return check


class BrokenProgram(BaseException):
    pass


def verify_every_pass():
    checked = (step for improve in _PASSES for step in (improve, _verifier(improve.__name__)))
    passes.PASSES = (_verifier("recording"), *checked)
