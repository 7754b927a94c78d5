"""Numba with every favour: no bounds checks, reordered arithmetic, and threads where they help."""

import numba

FAST = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}
serial = numba.njit(**FAST)
threaded = numba.njit(parallel=True, **FAST)


def by_thread_count(port):
    """The port on one thread and on all; nothing if there is no port."""

    def using(count):
        def call(*args):
            numba.set_num_threads(count)
            return port(*args)

        return call

    return [using(count) for count in {1, numba.config.NUMBA_NUM_THREADS}] if port else []
