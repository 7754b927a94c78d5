"""Lists, deques, dicts, sets and heaps whose contents come from the data."""

import bisect
import collections
import heapq

import numpy as np

from case import case
from conformance.inputs import forty, labels, other_ramp, ramp


@case(ramp, other_ramp)
def list_methods(x):
    stack = []
    for v in x:
        while stack and stack[-1] < v:
            stack.pop()
        stack.append(v)
    stack.extend(x[:2])
    stack += [x[0]]
    stack.insert(1, x[3])
    stack.reverse()
    stack[0] = stack[-1]
    del stack[1]
    counts = [0] * len(x)
    for i in range(len(x)):
        counts[i % 3] += 1
    return stack, stack[1:-1], stack.count(x[0]), x[3] in stack, counts, counts + [1], len(stack)


@case(ramp)
def tables_of_lists(x):
    n = len(x)
    best = [[0.0] * (n + 1) for _ in range(n + 1)]
    for i in range(1, n + 1):
        for j in range(1, n + 1):
            best[i][j] = max(best[i - 1][j], best[i][j - 1]) + float(x[i - 1] * x[j - 1])
    return best[n][n], best[2]


@case(labels, lambda: (np.arange(0),))
def deques(x):
    queue, recent, seen = collections.deque(), collections.deque([0], maxlen=4), []
    for v in x:
        recent.appendleft(v) if v % 3 else recent.append(v)
        queue.appendleft(v) if v < 0 else queue.append(v)
        if v > 15:
            seen.append(queue.popleft() if v % 4 else queue.pop())
        seen.append(recent[0] - recent[-1])
    return list(queue), list(reversed(recent)), np.mean(recent), seen, 3 in queue, queue[0]


@case(labels)
def dicts_with_keys_from_the_data(x):
    last, counts = {x[0]: -1}, collections.defaultdict(int)
    for k, v in enumerate(x):
        counts[v % 3, v > 4] += 1
        if last.get(v, 0) % 2:
            del last[v]
        else:
            last[v] = k
    return last, list(last), list(counts.items()), isinstance(last, dict), 2.0 in last


MOVES = {0: (1, 0), 1: (0, -1), 2: (2, 2)}


@case(labels)
def an_outside_dict_as_a_table(x):
    return [MOVES[v % 3][0] + MOVES.get(v, (0, 7))[1] for v in x]


@case(lambda: (np.arange(40.0), 40), lambda: (np.arange(40.0), 0))
def keys_that_the_first_pass_adds(x, steps):
    log, mean = collections.defaultdict(list), dict.fromkeys("c", 0.0)
    for k in range(steps):
        for name in "ba":
            log[name].append(x[k])
            mean[name] = 0.9 * mean.get(name, 0) + x[k]
    return dict(log), list(mean | {"d": 1})


@case(forty, graph=False, native=False)
def a_dict_grows_while_it_is_iterated_over(x):
    table = {0: x}
    for key in table:
        table[key + 1] = x


@case(labels)
def sets_of_data(x):
    seen = set()
    for v in x:
        seen.discard(v - 1)
        seen.add(v)
    return sorted(seen), len(set(x / 2)), x[0] in {x[1], x[0]}


@case(labels)
def heaps_and_sorted_lists(x):
    heap, ranked = [(v % 5, k) for k, v in enumerate(x[:9])], []
    heapq.heapify(heap)
    for k, v in enumerate(x):
        heapq.heappush(heap, (v % 7, k))
        if v > 9:
            bisect.insort(ranked, heapq.heappop(heap)[1])
    del ranked[1::3]
    return heap, sorted(heap), ranked, bisect.bisect_left(ranked, 20), (x[0], 1) < (x[0], 2)


@case(ramp)
def numpy_adds_to_a_list_before_the_list_can_be_extended(x):
    by_array, by_scalar, by_tuple = [1, 2], [1, 2], [1, 2]
    original = by_array
    by_array += x[:2]
    by_scalar += x[0]
    by_tuple += (x[0],)
    return original, by_array, by_scalar, by_tuple


@case(ramp, other_ramp, graph=False, native=False)
def a_branch_decides_the_order_of_keys(x):
    moved, added = {"a": 1, "b": 2}, {}
    if x[0] > 0:
        moved["a"] = moved.pop("a")
        added["a"], added["b"] = 1, 2
    else:
        added["b"], added["a"] = 1, 2
    return list(moved), list(added)


@case(ramp, graph=False, native=False)
def an_exception_is_no_string(x):
    return hasattr(ValueError(x[0]), "__len__")


@case(ramp, graph=False, native=False)
def a_set_has_no_order_to_reverse(x):
    return list(reversed({1, 2}))


@case(ramp, other_ramp)
def two_lists_meet_their_words_in_different_orders(x):
    if x[0] > 0:
        words = [("up" if v > 0 else "down", v) for v in x]
    else:
        words = [("down" if v < 1 else "up", v) for v in x]
    return words


@case(ramp, lambda: (np.arange(3.0),), grad=(0,))
def items_move_within_a_list(x):
    numbers, rows = [x[0]], [x * 2]
    for k in range(len(x)):
        numbers.insert(3 - 2 * k, x[k])
        rows.insert(k // 2, x + k)
    numbers[1:2] = [x[0], x[1], x[2]]
    numbers[-3:-1] = [x[1] * 2]
    rows[:1] = [x * 3, x * 4]
    del numbers[::3], rows[-2::-2], rows[:1]
    return np.array(numbers), sum(row * k for k, row in enumerate(rows))


@case(lambda: ([[float(k)] * k for k in range(12)], 2), lambda: ([[1.0] * 5 for _ in range(9)], -9))
def items_move_within_lists_of_the_heap(table, at):
    for row in table:
        row.insert(at, -1.0)
        row[at:at] = [2.0, 3.0]
        del row[1::3]
        row.pop(0)
    table.insert(at, table.pop())


@case(lambda: (np.arange(200.0),))
def a_list_as_a_queue(x):
    queue, rows, seen = [x[0]], [x[:2]], []
    for k in range(len(x)):
        queue += [x[k], -x[k]]
        rows.append(x[k:] * 2)
        seen.append(queue.pop(min(k % 3, len(queue) - 1)) + rows.pop(0)[0])
    queue.insert(1, x[5])
    return queue, rows, seen


class _Holder:
    pass


@case(lambda: (np.arange(80.0).reshape(40, 2), [], _Holder()))
def lists_of_an_array_are_its_values_at_that_time(x, log, holder):
    kept, changed, grown = x.tolist(), x[:, 0].tolist(), x[:, 1].tolist()
    holder.column = x[:, 0].tolist()
    for k in range(len(x) // 10):
        log.append(grown if k > 99 else x[:, 1].tolist())
        x += 1
    try:
        late = x[:, 0].tolist()
        x[int(x[0, 0])] = 0
    except IndexError:
        late = [0.0]
    changed[3] = -1.0
    holder.column.append(7.0)
    return kept, changed, grown, late


@case(lambda: (np.arange(80.0).reshape(40, 2), _Holder()))
def a_row_of_a_listed_array_is_changed(x, holder):
    holder.rows, other = x.tolist(), x.tolist()
    holder.rows[2][1] = other[3][0] = -1.0
    return other, x.tolist()


@case(lambda: (frozenset(range(0, 4000, 2)), np.arange(9)))
def members_of_a_long_frozenset(evens, x):
    return [int(k) in evens for k in x], 6 in evens, len(evens), sum(evens), evens


@case(labels, lambda: (np.arange(0),), lambda: (np.array([3, 3]),))
def lists_are_copied_in_bulk(x):
    rows = [(int(v), v / 2) for v in x]
    n = len(rows)
    more = rows[n // 2 :] + rows[::-1] + rows[n + 5 :] + rows[-2::-3]
    more.extend(more)
    more.reverse()
    more[1:3] = rows
    del more[2:n]
    del more[n:1:-1]
    rows.sort()
    return more, rows * 2, rows.copy()


@case(labels, lambda: (np.arange(0),))
def a_copy_of_a_dict_is_independent(x):
    table = {int(v): k for k, v in enumerate(x)}
    for v in x[::3]:
        table.pop(int(v), None)
    copy = dict(table)
    for v in x[:9]:
        copy[int(v) + 1] = -1
    return table, copy, {**copy, 0: 7}, [int(v) in copy for v in x]


@case(lambda: (np.array([-(2**63), -9, -2, 0, 3, 7, 9, 2**60]), np.array([-(2**62), -2, 1, 3])))
def slices_of_ranges_have_pythons_ends(ends, steps):
    found = []
    for step in steps:
        for a in ends:
            for b in ends:
                whole = range(2, len(ends) + 1)
                part, tail = whole[a:b:step], whole[a:]
                found.append((part.start, part.stop, part.step, len(part), tail.start, tail[::-1]))
                found.append((repr(part), part == tail, int(b) in part))
    return found
