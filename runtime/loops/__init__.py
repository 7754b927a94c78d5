"""The loop IR, and the scheduler that turns a program into it. It knows no target."""

from .ir import Action, Block, Kernel, Step
from .program import LoopProgram
from .scheduler import fuse, schedule

__all__ = ["Action", "Block", "Kernel", "LoopProgram", "Step", "fuse", "schedule"]
