"""Runs the verifier on each program as recorded, and after every pass and every transform."""

import functools
import inspect
import sys
from contextvars import ContextVar

from tostatic.program.editing import as_program
from tostatic.program.verify import InvalidProgram, verify
from tostatic.runtime.loops import Block, scheduler
from tostatic.runtime.loops import verify as loop_verifier
from tostatic.transpiler import autodiff, passes
from tostatic.transpiler.autodiff.forward import push_forward
from tostatic.transpiler.autodiff.prepare.isolate import isolate
from tostatic.transpiler.autodiff.prepare.normalize import prepare
from tostatic.transpiler.autodiff.reverse.gradient import pull_back

IN_TRANSFORM = ContextVar("in_transform", default=False)


class BrokenProgram(BaseException):
    """Not an `Exception`, which the recorder would answer by falling back to Python."""


def verify_after(stage, program):
    try:
        verify(program)
    except InvalidProgram as error:
        raise BrokenProgram(f"after {stage}: {error}\n{program}") from error


def verified_pass(improve):
    def run(program):
        improve(program)
        verify_after(improve.__name__, program)

    return run


def verified_transform(transform, moves_region):
    """A transform changes its region in place, or moves it into the one that is being built."""

    def run(builder, region, *args, **kwargs):
        is_nested = IN_TRANSFORM.get()
        token = IN_TRANSFORM.set(True)
        try:
            found = transform(builder, region, *args, **kwargs)
        finally:
            IN_TRANSFORM.reset(token)
        if not (moves_region and is_nested):  # Or the outer transform has yet to complete it.
            verify_after(transform.__name__, as_program(builder.region if moves_region else region))
        return found

    return run


def verified_loops(transform):
    """A transform takes one block during fusion, and after that the whole tree."""

    def run(*args):
        found = transform(*args)
        try:
            if isinstance(args[0], Block):
                loop_verifier.verify_steps(args[0])
            else:
                loop_verifier.verify(args[0])
        except loop_verifier.InvalidLoops as error:
            raise BrokenProgram(f"after {transform.__name__}: {error}") from error
        return found

    return run


def verify_loop_transforms():
    scheduler.FOR_CPU = tuple(map(verified_loops, scheduler.FOR_CPU))
    for name, found in [*vars(scheduler).items()]:
        is_transform = ".fusion." in getattr(found, "__module__", "")
        if is_transform and inspect.isfunction(found) and found.__code__.co_varnames[0] == "block":
            setattr(scheduler, name, verified_loops(found))


@functools.cache
def verify_every_pass():
    verify_loop_transforms()
    first = functools.partial(verify_after, "recording")
    passes.PASSES = (first, *map(verified_pass, passes.PASSES))
    modules = [module for name, module in sys.modules.items() if name.startswith(autodiff.__name__)]
    for transform in (isolate, prepare, pull_back, push_forward):
        verified = verified_transform(transform, transform in (pull_back, push_forward))
        for module in modules:
            if getattr(module, transform.__name__, None) is transform:
                setattr(module, transform.__name__, verified)
