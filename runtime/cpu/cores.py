"""How many threads a program may use."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator

MEMBERSHIP = "/proc/self/cgroup"  # Lines such as `4:cpu,cpuacct:/jobs/7`, or `0::/jobs/7`.
CGROUPS = "/sys/fs/cgroup"


def thread_count() -> int:
    """`OMP_NUM_THREADS` counts too, because that is how Dask and batch systems share out cores."""
    for name in ("TOSTATIC_NUM_THREADS", "OMP_NUM_THREADS"):
        with contextlib.suppress(KeyError, ValueError):
            outermost = os.environ[name].split(",")[0]  # OpenMP takes a count for each nesting.
            return min(max(int(outermost), 1), 1024)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_quotas()])


def _quotas() -> Iterator[int]:
    """The limits on this process's CPU time, in whole cores. A quota of `max` or -1 is none."""
    for group, files in _groups():
        with contextlib.suppress(OSError, ValueError):
            text = b" ".join(_read(f"{group}/{name}") for name in files)
            quota, period = map(int, text.split())
            if quota > 0 and period > 0:
                yield math.ceil(quota / period)


def _groups() -> Iterator[tuple[str, list[str]]]:
    """The folders of this process's cgroups and their ancestors, with the files for a quota.

    A container may be told the host's path for its group, and yet find that group at the top.
    """
    with contextlib.suppress(OSError, ValueError):
        for line in os.fsdecode(_read(MEMBERSHIP)).splitlines():
            _, controllers, path = line.split(":", 2)
            names = [*filter(None, path.split("/"))]
            for group in ("/".join(names[:depth]) for depth in range(len(names) + 1)):
                if not controllers:  # Version 2.
                    yield f"{CGROUPS}/{group}", ["cpu.max"]
                elif "cpu" in controllers.split(","):
                    yield f"{CGROUPS}/cpu/{group}", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]


def _read(path: str) -> bytes:
    """`pathlib` would take longer to import than all of this takes."""
    with open(path, "rb", 0) as file:
        return file.readall()
