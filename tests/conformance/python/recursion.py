"""Recursion that the data ends: it runs as one loop over explicit stacks."""

import math

import numpy as np

from case import case


def scrambled(n=23):
    return (np.random.default_rng(n).permutation(n) * 1.5,)


def shorter():
    return scrambled(9)


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@case(lambda: (10,), lambda: (1,), lambda: (7,))
def two_recursive_calls_in_one_expression(n):
    return fibonacci(n)


def depth_of(parent, i):
    return 0 if parent[i] < 0 else 1 + depth_of(parent, parent[i])


@case(
    lambda: (np.array([-1, 0, 1, 1, 3]), 4),
    lambda: (np.array([-1, 2, 1, 1, 3]), 4),
    lambda: (np.array([-1, 0, 1, 9, 3]), 4),
    lambda: (np.arange(600) - 1, 599),
)
def a_cycle_raises_recursion_error(parent, i):
    return depth_of(parent, i)


def is_even(n):
    return True if n == 0 else is_odd(n - 1)


def is_odd(n):
    return False if n == 0 else is_even(n=n - 1)


@case(lambda: (np.array([0, 7, 40]),), lambda: (np.array([2, 1200, 3]),), native=False)
def functions_that_call_each_other(counts):
    return [is_even(n) for n in counts]


def quicksort(a, low=0, high=None):
    if high is None:
        high = len(a) - 1
    if low >= high:
        return
    pivot, i = a[high], low
    for j in range(low, high):
        if a[j] < pivot:
            a[i], a[j] = a[j], a[i]
            i += 1
    a[i], a[high] = a[high], a[i]
    quicksort(a, low, i - 1)
    quicksort(a, i + 1, high=high)


@case(scrambled, shorter, native=False)
def quicksort_in_place(x):
    quicksort(x)


def merge_sort(a):
    if len(a) <= 1:
        return a
    left, right = merge_sort(a[: len(a) // 2]), merge_sort(a[len(a) // 2 :])
    out, i, j = np.empty_like(a), 0, 0
    while i < len(left) and j < len(right):
        if left[i] <= right[j]:
            out[i + j] = left[i]
            i += 1
        else:
            out[i + j] = right[j]
            j += 1
    out[i + j :] = left[i:] if i < len(left) else right[j:]
    return out


@case(lambda: scrambled(70), lambda: scrambled(1))
def recursion_on_views_gives_new_arrays(x):
    return merge_sort(x)


def split_at_mean(values):
    if len(values) < 2 or values.min() == values.max():
        return values.sum() ** 2
    low = values < values.mean()
    return split_at_mean(values[low]) + 0.5 * split_at_mean(values[~low])


@case(scrambled, shorter, exact=False, native=False, grad=(0,))
def recursion_on_masked_arrays(x):
    return split_at_mean(x)


def fill(grid, i, j, colour):
    if not (0 <= i < grid.shape[0] and 0 <= j < grid.shape[1]) or grid[i, j] != 0:
        return 0
    grid[i, j] = colour
    return 1 + sum(fill(grid, i + a, j + b, colour) for a, b in ((0, 1), (1, 0), (0, -1), (-1, 0)))


@case(lambda: (-(np.random.default_rng(0).random((6, 7)) < 0.4).astype(int),), native=False)
def flood_fill_through_a_generator(grid):
    sizes = []
    for i in range(grid.shape[0]):
        for j in range(grid.shape[1]):
            if size := fill(grid, i, j, len(sizes) + 1):
                sizes.append(size)
    return sizes


class Forest:
    def __init__(self, n):
        self.parent, self.steps = list(range(n)), 0

    def find(self, i):
        self.steps += 1
        if self.parent[i] != i:
            self.parent[i] = self.find(self.parent[i])
        return self.parent[i]


@case(lambda: (Forest(20), np.random.default_rng(1).integers(0, 20, (15, 2))), native=False)
def a_recursive_method_changes_its_object(forest, edges):
    for a, b in edges:
        forest.parent[forest.find(int(a))] = forest.find(int(b))
    return forest.steps


@case(lambda: (5,), lambda: (3,))
def queens_with_nonlocal_state(n):
    count, columns, last = 0, [], None

    def place(row):
        nonlocal count, last
        if row == n:
            count, last = count + 1, np.array(columns)
            return
        for c in range(n):
            if all(c != q and abs(c - q) != row - r for r, q in enumerate(columns)):
                columns.append(c)
                place(row + 1)
                columns.pop()

    place(0)
    return count, last


def simpson(f, a, b, whole, tolerance):
    m = (a + b) / 2
    left = (m - a) / 6 * (f(a) + 4 * f((a + m) / 2) + f(m))
    right = (b - m) / 6 * (f(m) + 4 * f((m + b) / 2) + f(b))
    if abs(left + right - whole) < tolerance:
        return left + right, 1
    first, n = simpson(f, a, m, left, tolerance / 2)
    second, k = simpson(f, m, b, right, tolerance / 2)
    return first + second, n + k


@case(lambda: (np.array([1.3, 0.4]),), exact=False, native=False, grad=(0,))
def adaptive_quadrature(p):
    area, pieces = simpson(lambda t: p[0] * math.exp(-p[1] * t * t), 0.0, 3.0, 0.0, 1e-3)
    return area * pieces


def transform(x):
    n = len(x)
    if n == 1:
        return x
    even, odd = transform(x[::2]), transform(x[1::2])
    turned = np.exp(-2j * np.pi * np.arange(n // 2) / n) * odd
    return np.concatenate([even + turned, even - turned])


@case(lambda: scrambled(128), lambda: scrambled(96), exact=False, native=False)
def a_recursive_fourier_transform(x):
    return transform(x)


def search(x, wanted, low, high):
    if low >= high:
        return None
    middle = (low + high) // 2
    if x[middle] == wanted:
        return middle, x[middle:]
    return search(x, wanted, *((middle + 1, high) if x[middle] < wanted else (low, middle)))


@case(lambda: (np.arange(30.0), 17.0), lambda: (np.arange(30.0), 0.5), native=False)
def a_recursive_result_is_none_or_holds_a_view(x, wanted):
    return search(x, wanted, 0, len(x))


def grow(x, rows, nodes, side):
    me = len(nodes)
    nodes.append((side, len(rows), -1, -1))
    if len(rows) > 2:
        low = x[rows] < x[rows].mean()
        left, right = grow(x, rows[low], nodes, "left"), grow(x, rows[~low], nodes, "right")
        nodes[me] = (side, len(rows), left, right)
    return me


@case(scrambled, native=False)
def a_tree_is_built_in_a_list(x):
    nodes = []
    grow(x, np.arange(len(x)), nodes, "root")
    return nodes


def count_down(x, k):
    x[0] += 1
    if x[k] > 0:
        print("at", k)
        count_down(x, k + 1)
    x[k] = -k


@case(lambda: (np.array([1, 2, 3, 0, 5]),), lambda: (np.arange(1, 6),), native=False)
def effects_before_an_error_in_a_recursion_stay(x):
    count_down(x, 1)


def ackermann(m, n):
    if m == 0:
        return n + 1
    return ackermann(m - 1, 1 if n == 0 else ackermann(m, n - 1))


@case(lambda: (2, 3), native=False)
def a_recursive_call_is_an_argument_of_another(m, n):
    return ackermann(m, n)


def endless(x):
    return endless(x + 1.0)


@case(lambda: (1.0,), native=False)
def recursion_without_a_base_case(x):
    return endless(x)


def sorted_list(items):
    if len(items) <= 1:
        return list(items)
    pivot = items[0]
    smaller = sorted_list([item for item in items[1:] if item < pivot])
    smaller.append(pivot)
    return smaller + sorted_list([item for item in items[1:] if item >= pivot])


@case(scrambled, shorter)
def lists_are_held_across_recursive_calls(x):
    return sorted_list(list(x))


def sort_halves(items):
    if len(items) > 1:
        left, right = items[: len(items) // 2], items[len(items) // 2 :]
        sort_halves(left)
        sort_halves(right)
        for k in range(len(items)):
            items[k] = (left if left and (not right or left[0] < right[0]) else right).pop(0)


@case(lambda: (scrambled()[0].tolist(),), native=False)
def a_recursive_call_changes_its_callers_list(items):
    sort_halves(items)


class Node:
    def __init__(self, key):
        self.key, self.left, self.right = key, None, None

    def height(self):
        return 1 + max(child.height() if child else 0 for child in (self.left, self.right))


def insert(tree, key):
    if tree is None:
        return Node(key)
    if key < tree.key:
        tree.left = insert(tree.left, key)
    else:
        tree.right = insert(tree.right, key)
    return tree


@case(scrambled, native=False)
def a_tree_of_objects_is_built_and_walked(x):
    tree = None
    for key in x:
        tree = insert(tree, key)
    return tree.height(), tree


def descend(x, k, log):
    log.append(k)
    try:
        return x[k] + descend(x, k + 1, log) if x[k] < 30 else descend(x, k, log)
    except IndexError:
        return 0.5
    finally:
        log.pop()


@case(shorter, scrambled, native=False)
def a_function_calls_itself_inside_a_try(x):
    log = []
    try:
        return descend(x, 0, log), log
    except RecursionError:
        return None, log


def in_order(x, k):
    if k < len(x):
        yield from in_order(x, 2 * k + 1)
        print("visit", k)
        yield k, x[k]
        for item in in_order(x, 2 * k + 2):  # noqa: UP028
            yield item


@case(scrambled, shorter, native=False)
def a_generator_yields_from_itself_until_its_loop_is_left(x):
    total = 0.0
    for k, value in in_order(x, 0):
        total = total / 2 + value
        x[k // 2] += 1
        if value > 25:
            break
    return total, [k for k, _ in in_order(x, 1)]


@case(lambda: scrambled(6), native=False)
def paths_are_collected_on_the_way_down(x):
    found = []

    def choose(k, path):
        if k < len(x):
            choose(k + 1, path + list(x[k : k + 1]))
            choose(k + 1, path)
        elif sum(path) > 15:
            found.append(path)

    choose(0, [])
    return [sum(path) for path in found]
