"""Transforms that run several kernels a few rows at a time, which keeps those in the cache."""
