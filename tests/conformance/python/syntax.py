"""Python's order of evaluation, scopes and jumps, which the rewriter must keep.

Each function takes a list to log its steps in, and a small number that selects its path.
"""

import contextlib
import inspect

from case import case

counter = 0
LOGGED = [lambda n=n: ([], n) for n in range(4)]


class Loud:
    """Logs what Python asks of it."""

    def __init__(self, log, value):
        self.log, self.value = log, value
        log.append(("make", value))

    def __bool__(self):
        self.log.append(("bool", self.value))
        return bool(self.value)

    def __lt__(self, other):
        return Loud(self.log, self.value < other.value)

    def __getitem__(self, key):
        self.log.append(("get", key))
        return self.value

    def __setitem__(self, key, value):
        self.log.append(("set", key, value))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.value:
            raise KeyError(self.value)


@case(*LOGGED, native=False)
def writes_keep_their_order(log, n):
    Loud(log, 1)[log.append("key")] = log.append("value")
    Loud(log, 2)[log.append("key")] += len(log)
    x = [0, 0, 0, 0]
    n, x[n] = x[0], x[1] = 3, 7
    return x


@case(*LOGGED, native=False)
def each_truth_is_asked_once(log, n):
    if Loud(log, n) and (Loud(log, n - 1) or not Loud(log, n - 2)):
        log.append("taken")
    if Loud(log, 0) < Loud(log, n) < Loud(log, 2) < Loud(log, 5):
        log.append("between")
    return (Loud(log, n) and Loud(log, 4)).value, n is not None, n not in [1], 1 if n else 2


@case(*LOGGED, graph=False, native=False)
def a_stopped_loop_takes_no_further_item(log, n):
    items = iter(range(3))
    for item in items:
        if item == n:
            break
    else:
        log.append("exhausted")
    return item, list(items)


@case(*LOGGED, native=False)
def unbound_variables_raise(log, n):
    for _ in range(n):
        x = 1
    if n == 2:
        del x
    if n < 3:
        x += 1
    return n and x


@case(*LOGGED, native=False)
def closures_share_their_variable(log, n):
    getters = [lambda: i for i in range(n)]
    for j in range(n):
        k = j * 2
        getters.append(lambda: k)
        lazy = (k + i for i in range(2))
    k = -1
    return [get() for get in getters], list(lazy)


@case(*LOGGED, native=False)
def comprehensions_have_scopes_of_their_own(log, n):
    x = "outer"
    pairs = {a: c for a, (b, *c) in [(1, (2, 3)), (n, (0,))] if b or a}
    grid = [(x, y) for x in range(n) if x != 1 for y in range(x + 1)]
    rows = [sum(x * y for y in range(3)) for x in range(n)]
    return x, pairs, grid, rows, {x for x in "aab"}, [x for x in [[1], [2]] for x in x]


@case(*LOGGED, native=False)
def a_comprehension_reports_bad_unpacking(log, n):
    return [a for a, b in [range(n)]]


@case(*LOGGED, graph=False, native=False)
def stop_iteration_leaves_a_comprehension(log, n):
    items = iter(range(n))
    return [next(items) for _ in range(2)]


@case(*LOGGED, graph=False, native=False)
def generator_expressions_stay_lazy_generators(log, n):
    lazy = (log.append(i) for i in (range(n) if n else None))
    log.append("made")
    return inspect.isgenerator(lazy), list(lazy)


@case(*LOGGED, native=False)
def assignment_expressions(log, n):
    while (n := n - 1) >= 0:
        if n == 1 and (seen := n):
            break
        log.append([last := i + n for i in range(2)])
    return n, last, seen


@case(*LOGGED, native=False)
def format_strings(log, n):
    return f"{n!r:>{n + 2}}|{'é'!a}{{}}{n=}", "%s-%03d" % ("a", n), f""  # noqa: F541


@case(*LOGGED, native=False)
def globals_are_written_and_deleted(log, n):
    global counter, absent
    for counter in range(n + 1):
        counter += 10
    log.append(counter)
    del absent


@case(*LOGGED, graph=False, native=False)
def a_failing_clean_up_cancels_the_jump(log, n):
    for i in range(2):
        with contextlib.suppress(KeyError), Loud(log, n > i):
            return i
        log.append("went on")
    return "end"


@case(*LOGGED, graph=False, native=False)
def statements_that_are_not_staged(log, n):
    if n:
        import os.path

        class Box:
            size = n

        match [n, Box.size]:
            case [1, other] if other:
                return os.path.basename("a/b")
            case [_, *rest]:
                log.append(rest)
    try:
        return 1 / n
    except ZeroDivisionError:
        raise


@case(*LOGGED, graph=False, native=False)
def a_return_in_finally_swallows_the_error(log, n):
    try:
        log.append(1 / n)
    finally:
        return "swallowed"


@case(*LOGGED, graph=False, native=False)
def the_frame_is_left_whole_for_locals(log, n):
    if n:
        extra = n  # noqa: F841
    return sorted(locals())


@case(*LOGGED, graph=False, native=False)
def a_caught_unbound_variable(log, n):
    if n < 2:
        try:
            log.append(late)  # noqa: F821
        except UnboundLocalError:
            late = "caught"
    return late
