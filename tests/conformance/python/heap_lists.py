"""Lists of lists, dicts, tuples and strings that are run-time data."""

import collections
import copy
import random

import numpy as np

from case import case


def lattice(size=10):
    return [[(3 * i + j * j) % 4 for j in range(size)] for i in range(size)]


@case(
    lambda: (lattice(), np.random.default_rng(2)), lambda: (lattice(12), np.random.default_rng(2))
)
def an_outside_grid_is_written_at_random(grid, rng):
    n, change = len(grid), 0
    for _ in range(30):
        i, j = rng.integers(n), rng.integers(n)
        new = (grid[i - 1][j] + grid[i][(j + 1) % n]) % 4
        change += new - grid[i][j]
        grid[i][j] = new
    return change, np.array(grid)


@case(lambda: (np.array([0.0, 5.5]),), native=False)
def a_grid_of_run_time_size_is_made_and_written(extent):
    n = round(extent[1])
    blocked = [[False for _ in range(n)] for _ in range(n)]
    for k in range(n):
        blocked[k][k // 2] = True
    return np.array(blocked), blocked


@case(lambda: (np.array([4, 3]),), native=False)
def a_repeated_row_is_one_list(sizes):
    row = [0] * int(sizes[0])
    grid = [row] * int(sizes[1])
    grid[1][2] = 7
    row.append(1)
    return grid, row


@case(lambda: (np.array([4, 3]),), native=False)
def a_repeated_row_that_never_changes_is_one_list_too(sizes):
    return [[0] * int(sizes[0])] * int(sizes[1])


@case(lambda: (np.array([[0, 1], [1, 2], [0, 3], [3, 4], [2, 4], [5, 0]]),))
def ragged_adjacency_lists_grow_and_shrink(edges):
    neighbours = [[] for _ in range(edges.max() + 1)]
    for a, b in edges:
        neighbours[a].append((int(b), 0.5 * b))
        neighbours[b].append((int(a), 0.5 * a))
    for own in neighbours:
        if len(own) > 2:
            own.pop(0)
        own.sort(reverse=True)
    neighbours[1].clear()
    return neighbours


@case(lambda: (np.arange(12.0).reshape(3, 4) % 5,), native=False)
def lists_are_three_levels_deep(heights):
    rows, columns = heights.shape[0] * int(heights[0, 1]), heights.shape[1]
    donors = [[[] for _ in range(columns)] for _ in range(rows)]
    for i in range(rows):
        for j in range(columns):
            donors[int(heights[i, j]) % rows][j // 2].append((i, j))
    return donors, sum(a * b for row in donors for cell in row for a, b in cell)


@case(lambda: (lattice(),), native=False)
def each_generation_is_a_new_grid(grid):
    n = len(grid)
    for _ in range(3):
        grid = [[(row[j - 1] + grid[i - 1][j]) % 5 for j in range(n)] for i, row in enumerate(grid)]
    return grid


def records():
    return [{"id": k, "price": 1.5 * k, "tags": {k}, "kind": "ab"[k % 2]} for k in range(11)]


@case(lambda: (records(),), native=False)
def outside_dicts_are_changed_and_gain_keys(rows):
    for row in rows:
        row["price"] *= 2
        if row["kind"] == "a":
            row["tax"] = row["price"] / 5
        row["total"] = row["price"] + row.get("tax", 0.0)
        row["tax"] = 0.0
        if row["id"] > 8:
            del row["kind"]
    return sorted(rows, key=lambda row: -row["total"])[:3]


@case(lambda: (np.arange(5.0),), native=False)
def dicts_are_collected_and_changed_later(xs):
    rows = []
    for x in xs:
        rows.append({"x": x, "seen": 0})
        for row in rows:
            row["seen"] += 1
    return rows, [sum(row.values()) for row in rows]


@case(lambda: ([(np.full(3, float(k)), k % 3) for k in range(1100)],))
def pairs_of_an_array_and_a_number_are_shuffled(samples):
    random.seed(1)
    random.shuffle(samples)
    return sum(x[y] for x, y in samples[:50])


Reading = collections.namedtuple("Reading", "station level")


@case(lambda: ([Reading(f"s{k % 30}", k / 4 if k % 7 else None) for k in range(60)],), native=False)
def named_tuples_hold_many_strings_and_none(readings):
    kept = [r for r in readings if r.level is not None and r.station != "s4"]
    return kept[::9], sum(r.station == readings[1].station for r in kept)


def lattice_with_a_shared_row():
    grid = lattice()
    grid[7] = grid[2]
    return (grid,)


@case(lattice_with_a_shared_row, native=False)
def a_deep_copy_shares_what_the_original_shares(grid):
    for _ in range(len(grid) // 5):
        after = copy.deepcopy(grid)
        for i, row in enumerate(after):
            row[i] += grid[i - 1][i]
        grid = after
    return grid


@case(lambda: (np.array([4, 9, 2, 6, 9, 13, 5]),), native=False)
def a_trie_is_made_of_nested_dicts(keys):
    root = {}
    for key in keys.tolist():
        node = root
        for digit in (key % 2, key % 3):
            node = node.setdefault(digit, {})
    return root
