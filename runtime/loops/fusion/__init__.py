"""Transforms of the kernels in one block: inlining, interchange, fusion and dead stores."""
