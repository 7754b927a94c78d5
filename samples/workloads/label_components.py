"""Two-pass connected-component labelling of a thresholded 8-bit image with union-find.
Drops specks and returns the label image with each object's area and bounding box."""

import numpy as np


def find(parent, a):
    while parent[a] != a:
        parent[a] = parent[parent[a]]
        a = parent[a]
    return a


def union(parent, a, b):
    a, b = find(parent, a), find(parent, b)
    if a > b:
        a, b = b, a
    parent[b] = a
    return a


def run(image, threshold=135, min_area=4):
    height, width = image.shape
    labels = np.zeros((height, width), dtype=np.int32)
    parent = np.arange(image.size // 2 + 2, dtype=np.int32)
    count = 0
    for y in range(height):
        for x in range(width):
            if image[y, x] <= threshold:
                continue
            up = labels[y - 1, x] if y > 0 else 0
            left = labels[y, x - 1] if x > 0 else 0
            if up and left:
                labels[y, x] = union(parent, up, left)
            elif up or left:
                labels[y, x] = up or left
            else:
                count += 1
                labels[y, x] = count

    for a in range(1, count + 1):
        parent[a] = find(parent, a)
    labels = parent[labels]
    area = np.bincount(labels.ravel())
    area[0] = 0
    keep = np.flatnonzero(area >= min_area)
    renumber = np.zeros(len(area), dtype=np.int32)
    renumber[keep] = np.arange(1, keep.size + 1)
    labels = renumber[labels]

    ys, xs = np.nonzero(labels)
    owner = labels[ys, xs] - 1
    points = np.column_stack((ys, xs))
    low = np.full((keep.size, 2), max(height, width))
    high = np.zeros_like(low)
    np.minimum.at(low, owner, points)
    np.maximum.at(high, owner, points)
    return labels, area[keep], np.hstack([low, high + 1])


def inputs(size):
    n = {"small": 40, "full": 800}[size]
    rng = np.random.default_rng(10)
    field = rng.random((n, n))
    for _ in range(2):
        field = sum(np.roll(field, s, axis=a) for s in (-1, 0, 1) for a in (0, 1)) / 6
    return ((255 * field).astype(np.uint8),)
