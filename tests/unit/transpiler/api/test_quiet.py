"""Recording silences its own warnings, and no other thread's."""

import threading
import warnings

import pytest

from tostatic.transpiler.quiet import quietly


def test_a_quiet_block_ignores_even_warnings_that_are_errors():
    with warnings.catch_warnings(action="error"):
        with quietly():
            with quietly():
                warnings.warn("inner")
            warnings.warn("")
        with pytest.raises(UserWarning):
            warnings.warn("afterwards")


def test_another_thread_still_warns_and_overlapping_blocks_leave_the_filters_alone():
    entered, may_leave = threading.Event(), threading.Event()

    def stay_quiet():
        with quietly():
            entered.set()
            may_leave.wait()

    with warnings.catch_warnings(action="error"):
        before = list(warnings.filters)
        thread = threading.Thread(target=stay_quiet, daemon=True)
        thread.start()
        entered.wait()
        with pytest.raises(UserWarning):
            warnings.warn("meanwhile")
        with quietly():
            may_leave.set()
            thread.join()
            warnings.warn("the other thread has left first")
        assert warnings.filters == before
        with pytest.raises(UserWarning):
            warnings.warn("afterwards")
