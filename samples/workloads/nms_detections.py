"""Object-detector post-processing in float32: decode box offsets against anchors, clip to the
image, threshold the scores and run greedy non-maximum suppression for each class."""

import numpy as np


def decode(anchors, deltas, image_size):
    wh = anchors[:, 2:] - anchors[:, :2]
    centre = anchors[:, :2] + wh * (0.5 + deltas[:, :2])
    wh = wh * np.exp(deltas[:, 2:])
    boxes = np.concatenate([centre - wh / 2, centre + wh / 2], axis=1)
    height, width = image_size
    boxes[:, 0::2] = boxes[:, 0::2].clip(0, width)
    boxes[:, 1::2] = boxes[:, 1::2].clip(0, height)
    return boxes


def iou(box, others):
    top_left = np.maximum(box[:2], others[:, :2])
    bottom_right = np.minimum(box[2:], others[:, 2:])
    overlap = np.prod(np.clip(bottom_right - top_left, 0, None), axis=1)
    area = lambda b: (b[..., 2] - b[..., 0]) * (b[..., 3] - b[..., 1])
    return overlap / (area(box) + area(others) - overlap + 1e-6)


def suppress(boxes, scores, limit):
    order = np.argsort(-scores, kind="stable")
    keep = []
    while order.size:
        best, order = order[0], order[1:]
        keep.append(best)
        order = order[iou(boxes[best], boxes[order]) <= limit]
    return keep


def run(anchors, deltas, scores, image_size=(480, 640), *, min_score=0.3, max_iou=0.45):
    boxes = decode(anchors, deltas, image_size)
    classes, confidence = scores.argmax(axis=1), scores.max(axis=1)
    confident = confidence > min_score
    kept = []
    for c in np.unique(classes[confident]):
        (members,) = np.where(confident & (classes == c))
        kept.extend(members[suppress(boxes[members], confidence[members], max_iou)])
    if not kept:
        return np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty(0, np.int64)
    kept = np.sort(kept)
    return boxes[kept], confidence[kept], classes[kept]


def inputs(size):
    n, objects, classes = {"small": (200, 12, 3), "full": (40_000, 1500, 12)}[size]
    rng = np.random.default_rng(32)
    corner = rng.uniform(0, [590, 430], (objects, 2))
    truth = np.hstack([corner, corner + rng.uniform(20, 70, (objects, 2))])
    which = rng.integers(0, objects, n)
    anchors = (truth[which] + rng.normal(0, 2, (n, 4))).astype(np.float32)
    deltas = rng.normal(0, 0.14, (n, 4)).astype(np.float32)
    scores = rng.uniform(0, 0.1, (n, classes)).astype(np.float32)
    scores[np.arange(n), which % classes] = (rng.permutation(n) + 0.5) / n
    return anchors, deltas, scores
