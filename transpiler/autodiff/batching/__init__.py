"""Batching: one run of a region does the work of many, which differ only in some of its inputs.

Each of those runs is a *lane*. A value that may differ between lanes is *varying*, and gets one
more axis. All others are *uniform*, and are computed once. A Jacobian batches a derivative over its
seeds, so the function's own work is uniform.
"""
