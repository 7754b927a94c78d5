"""Programs on CuPy arrays: op by op, or with their fused kernels as CUDA."""

from .fused import Fused
from .placement import cuda_source
from .stepwise import Stepwise

__all__ = ["Fused", "Stepwise", "cuda_source"]
