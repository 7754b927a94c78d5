"""Structured arrays: their fields, rows and identity, packed or aligned."""

from types import SimpleNamespace

import numpy as np

from case import case

FIELDS = [("id", "i4"), ("x", "f8"), ("pos", "f8", 2), ("on", "?"), ("name", "U2"), ("t", "M8[D]")]
FIELDS += [("inner", [("a", "f4"), ("b", "i2")])]
PACKED, ALIGNED = np.dtype(FIELDS), np.dtype(FIELDS, align=True)
POINT = np.dtype([("x", "f8"), ("v", "f8")])


def table(dtype=PACKED, n=5):
    p = np.zeros(n, dtype)
    p["id"], p["x"], p["t"] = np.arange(n)[::-1] % 3, np.arange(n) * 1.5 - 2, np.arange(n)
    p["pos"], p["on"][::2] = np.arange(2 * n).reshape(n, 2), True
    p["name"], p["inner"]["a"] = (["a", "bb"] * n)[:n], np.arange(n)
    return p


def packed():
    return table(), 1


def aligned():
    return table(ALIGNED, 10)[::-2], -1


@case(packed, aligned)
def fields_are_views(p, i):
    p["x"] += 2 * p["id"]
    p["pos"] *= p["x"][:, None]
    p["on"] = p["pos"].sum(axis=1) > i
    p["inner"]["b"][i] = 7
    p["t"] += p["id"]
    return p, p["x"], p["pos"].T, p["name"], p["inner"], p[1:]["x"], p["pos"].ravel()


@case(packed, lambda: (table(), 5))
def rows_are_views(p, i):
    for row in p:
        if row["on"] and row["name"] != "bb":
            row["pos"] += row["x"]
            row["name"] = "c"
    p[i]["x"] += 1
    p[0], p[i] = p[i], p[0]
    print(p[i]["name"], f"{p[i]['x']:.1f} on {p[i]['t']}", p[i]["inner"])
    return p[i], p[i]["pos"], p[i][0], tuple(p[i]["inner"])


@case(packed, aligned, native=False)
def some_fields_are_stored_and_the_others_kept(p, i):
    p[["id", "x"]] = p[["x", "id"]]
    p[["id", "x", "pos"]][i] = (5, 0.5 * i, (1, 2))
    p[["on", "id"]][p["on"]] = 0
    p[1:] = p[:-1]
    return p[["x", "id"]]


@case(*(lambda steps=steps: (table(), steps, SimpleNamespace()) for steps in (2, 0, 9)))
def records_are_thinned_in_a_loop(p, steps, state):
    history = []
    for _ in range(steps):
        p["x"] -= 1
        p = p[p["x"] > p["x"].min()]
        history.append(p.copy())
    state.kept = p
    return p, history


@case(packed, native=False)
def records_are_sorted_and_joined(p, i):
    order = np.argsort(p, order=["id", "x"])
    joined = np.concatenate([p[order], p[[i]]])
    p.sort(order="id")
    return joined, np.append(p, p[i]), np.delete(p, i), joined.reshape(2, 3).T, p == p[i]


@case(lambda: (3, 0.5), lambda: (0, 1.0))
def records_are_made_inside(n, dt):
    p = np.zeros(n, [("k", "i1"), ("x", "f8"), ("m", "f4", (2, 2))])
    x = p["x"]
    x += dt
    p["m"][:, 0] = 3
    rows = np.array([(k, k * dt) for k in range(n)], dtype="i4,f8")
    return p, x, p[1:], rows, np.zeros_like(rows), np.array([(1, "ab")], "i2,U2")


@case(lambda: (np.arange(3.0),), grad=(0,))
def derivatives_flow_through_fields(x):
    p = np.zeros(len(x), POINT)
    p["v"] = x
    for row in p:
        row["x"] += row["v"] * row["v"]
    return p[1:]["x"] * p["v"][1:]


@case(lambda: (table().view(np.recarray),), native=False)
def a_recarray_has_its_fields_as_attributes(r):
    r.x += r.id
    r[1].id = 8
    made = np.rec.fromarrays([r.x, r.on], names="a,b")
    return r[1:], r[1], r.inner.a, made, made[made.b].a, np.asarray(r)


@case(lambda: (table()[1], *[table()] * 2), lambda: (table()[1], table(), table()), native=False)
def a_record_is_passed_in(row, p, q):
    row["x"] *= 2
    p["x"] += 1
    return row, p is q, q["x"].sum(), len(p), p.shape, p.dtype.names, p.dtype["id"].kind


@case(lambda: (table()["x"], table()["pos"]))
def fields_of_packed_records_are_passed_in(x, pos):
    x[1:] += pos[:-1, 0]
    return x, pos[1]


@case(*(lambda k=k: (table(), k) for k in range(3)), native=False)
def records_raise_after_their_writes(p, k):
    p["x"] = 1
    if k == 0:
        return p["missing"]
    if k == 1:
        p[0] = (1, 2)
    return p[0, 0]


@case(lambda: (np.arange(6.0),), native=False)
def numbers_are_viewed_as_records(x):
    p = x.view(POINT)
    p["v"] += 1
    np.random.default_rng(0).shuffle(p)
    return p, p.view(float), p.tolist()


def misaligned():
    p = np.frombuffer(bytearray(6 * ALIGNED.itemsize + 1), ALIGNED, offset=1)
    p[:] = table(ALIGNED, 6)
    return (p[::2],)


@case(misaligned)
def misaligned_records_with_gaps_are_read(p):
    return p["id"] * p["x"], [float(x) for x in np.nditer(p[::-1].copy()["inner"]["a"])]
