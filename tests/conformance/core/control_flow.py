"""Branches, loops, calls and Python containers around array writes."""

import numpy as np

from case import case


class Accumulator:
    def __init__(self):
        self.total = np.zeros(3)
        self.count = 0

    def add(self, x):
        self.total[:] += x
        self.count += 1


def _scale_row(row, factor=2.0):
    if row[0] < 0:
        return
    row *= factor


def _halve_until_small(x):
    if x.max() < 1.0:
        return 0
    x[:] = x / 2.0
    return 1 + _halve_until_small(x)


def _neighbours(x):
    for i in range(len(x) - 1):
        yield i, x[i] + x[i + 1]


@case(
    lambda: (np.array([1.0, 2.0, 3.0]),),
    lambda: (np.array([-1.0, -2.0, 1.0]),),
    grad=(0,),
    exact=False,
)
def only_the_taken_branch_writes(x):
    """A branch on array values performs the writes of one side only."""
    if x.sum() > 0:
        x[0] = x[1] * x[2]
    else:
        x[1:] *= x[0]
    return x


@case(lambda: (np.array([9.0, 20.0]),), lambda: (np.array([0.5, 0.25]),), grad=(0,))
def while_condition_sees_writes(x):
    """The loop condition is evaluated again on the updated array, zero or more times."""
    while x.max() > 1.0:
        x[:] = x * 0.5
    return x


@case(
    lambda: (np.array([1.0, -1.0, 2.0, 99.0, 3.0]),),
    lambda: (np.array([99.0, 1.0, 1.0, -1.0, 3.0]),),
)
def break_and_continue_skip_later_writes(x):
    """Nothing after continue runs in that iteration, and nothing after break in the loop."""
    for i in range(len(x)):
        if x[i] < 0:
            continue
        if x[i] > 50:
            break
        x[i] += 10.0
    return x, i


@case(lambda: (np.arange(9.0).reshape(3, 3), 4.0), lambda: (np.arange(9.0).reshape(3, 3), 40.0))
def return_from_nested_loops(x, wanted):
    """A return leaves all loops at once, keeping earlier writes and skipping later ones."""
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            if x[i, j] == wanted:
                return i, j
            x[i, j] = -1.0
    x[0, 0] = 77.0
    return -1, -1


@case(
    lambda: (np.array([1.0, 2.0, -3.0]),),
    lambda: (np.array([1.0, 2.0, 3.0]),),
    lambda: (np.zeros(0),),
)
def for_else_runs_only_without_break(x):
    """The else of a loop runs unless break did, even a break in the last iteration."""
    out = np.zeros(2)
    for value in x:
        if value < 0:
            break
        out[0] += value
    else:
        out[1] = 1.0
    return out


@case(lambda: (np.array([2.0, 1.0]),), lambda: (np.array([-2.0, 1.0]),))
def name_bound_and_used_under_same_condition(x):
    """A name bound in one branch may be used wherever that branch is known to have run."""
    positive = x[0] > 0
    if positive:
        gain = x[0] * 3.0
    x[0] = 0.0
    if positive and gain > 1.0:
        x[1] = gain
    return x


@case(lambda: (np.arange(4.0), np.array(1.0)), lambda: (np.arange(4.0), np.array(-1.0)))
def branches_return_different_shapes_and_dtypes(x, sign):
    """Each return keeps its own shape and dtype."""
    if sign > 0:
        return x[:2].astype(np.int32)
    return x.reshape(2, 2) * 0.5


@case(lambda: (np.ones(3), np.zeros(3)), lambda: (np.ones(3), np.full(3, 5.0)), exact=False)
def branch_chooses_which_array_is_written(a, b):
    """A name bound in a branch is the chosen array itself, not a copy."""
    target = a if a.sum() > b.sum() else b[::-1]
    target[0] = -1.0
    return a + b


@case(lambda: (np.array([3, 5], np.int32), 0), lambda: (np.array([3, 5], np.int32), 3))
def dtype_changes_in_first_iteration(x, n):
    """A variable keeps its first dtype when the loop does not run, and changes when it does."""
    for _ in range(n):
        x = x / 2
    return x


@case(lambda: (np.arange(8.0),), lambda: (np.arange(1.0),), grad=(0,))
def shape_shrinks_across_iterations(x):
    """A loop variable may have another shape in each iteration."""
    while len(x) > 1:
        x = x[::2] * 2.0 + x[1::2]
    return x


@case(lambda: (np.array([40, 3]),), lambda: (np.array([2, 3]),), graph=False)
def dtype_depends_on_data_dependent_trip_count(x):
    """The result is integer or float depending on whether a data-dependent loop ran."""
    while x[0] > 5:
        x = x / 3
    return x


@case(
    lambda: (np.zeros(9), 1, 8, 3),
    lambda: (np.zeros(9), 7, -1, -2),
    lambda: (np.zeros(9), 5, 5, 1),
    lambda: (np.zeros(9), 2, 6, -1),
)
def range_with_run_time_step(x, start, stop, step):
    """The loop variable ends on the last value visited, or is untouched if there was none."""
    i = -99
    for i in range(start, stop, step):
        x[i] = i + 1
    return x, i


@case(lambda: (np.zeros(6), np.array([4])))
def range_is_fixed_when_loop_starts(x, limit):
    """Changing the bound or the loop variable in the body does not change the iterations."""
    for i in range(limit[0]):
        limit[0] -= 1
        x[i] += 1.0
        i += 2
        x[i] += 10.0
    return x


@case(lambda: (np.ones(2), 3), lambda: (np.ones(2), 1))
def list_holds_references_not_snapshots(x, n):
    """An appended array follows later writes; an appended copy does not."""
    same, copies = [], []
    for _ in range(n):
        x[0] *= 2.0
        same.append(x)
        copies.append(x.copy())
    return np.stack(same), np.stack(copies)


@case(
    lambda: (np.array([3, -1, 4, -1, 5], np.int16),),
    lambda: (np.array([-3, -1, -4, 1, -5], np.int16),),
)
def list_grows_under_data_dependent_branch(x):
    """A list filled under a condition has a data-dependent length and can be read from its end."""
    kept = [x[0]]
    for value in x[1:]:
        if value > 0:
            kept.append(value + kept[-1])
    return np.array(kept)


@case(
    lambda: (np.arange(5.0) ** 2, np.zeros(5), 3),
    lambda: (np.arange(5.0) ** 2, np.zeros(5), 2),
    grad=(0, 1),
)
def swapped_buffers(a, b, steps):
    """Swapping two names alternates which argument is written and which one is returned."""
    for _ in range(steps):
        b[1:-1] = 0.5 * (a[:-2] + a[2:])
        a, b = b, a
    return a


@case(lambda: (np.array([1.0, 2.0, 3.0]),), lambda: (np.array([1.0, -2.0, 3.0]),))
def short_circuit_guards_the_index(x):
    """The right side of and/or is not evaluated when it would be out of range."""
    i = 0
    while i < len(x) and x[i] > 0:
        i += 1
    if i == len(x) or x[i] == 0:
        x[0] = -7.0
    return i


@case(lambda: (np.array([0.0, 2.5, np.nan]),), lambda: (np.array([4.0, 0.0, 0.0]),))
def and_or_return_an_operand(x):
    """and/or give one of their operands, and NaN counts as true."""
    out = np.zeros(3)
    out[0] = x[0] or x[1]
    out[1] = x[0] and x[1]
    out[2] = 1.0 if x[2] else -1.0
    return out


@case(lambda: (np.array([[1.0, 2.0], [-3.0, 4.0], [5.0, 6.0]]),), grad=(0,))
def callee_writes_through_a_view(x):
    """A called function writes to the caller's array and its early return ends only itself."""
    for i in range(len(x)):
        _scale_row(x[i], factor=i + 2.0)
    return x


@case(lambda: (np.arange(4.0),))
def inner_function_sees_current_bindings(x):
    """A closure reads its variables when called and can rebind them with nonlocal."""
    offset, calls = 1.0, 0

    def store(i):
        nonlocal calls
        calls += 1
        x[i] += offset

    store(0)
    offset = 20.0
    store(1)
    return x, calls


@case(lambda: (np.arange(6.0).reshape(3, 2),))
def comprehension_has_its_own_variable(x):
    """A comprehension leaves an outer name alone and collects live views."""
    i = 2
    rows = [x[i] for i in range(2)]
    rows[1][0] = -1.0
    x[i] = sum(rows)
    return x


@case(lambda: (np.array([5.0, 3.0]),), lambda: (np.array([0.5, 0.1]),), graph=False)
def recursion_depth_depends_on_data(x):
    """A recursive function writes to the same array at every depth."""
    return _halve_until_small(x)


@case(lambda: (np.zeros(3), 1), lambda: (np.zeros(3), 7), graph=False)
def caught_index_error_keeps_earlier_writes(x, i):
    """Writes before a caught error stay, those after it are skipped, and finally always runs."""
    try:
        x[0] += 1.0
        x[i] += 10.0
        x[0] += 100.0
    except IndexError:
        x[1] = -1.0
    finally:
        x[2] += 0.5
    return x


@case(lambda: (np.arange(1.0, 6.0),), graph=False)
def generator_interleaves_with_writes(x):
    """A generator reads each element only when it is asked for the next item."""
    for i, total in _neighbours(x):
        x[i + 1] = total
    return x


@case(lambda: (Accumulator(), np.arange(3.0)), lambda: (Accumulator(), np.ones(3)))
def method_writes_attributes_of_self(state, x):
    """Subscript writes to an attribute and rebinding of an attribute both reach the object."""
    state.add(x)
    old = state.total
    state.total = state.total * 2.0
    state.add(x)
    return old, state.total, state.count
