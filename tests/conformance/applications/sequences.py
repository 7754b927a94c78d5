"""Decoding and alignment of sequences by dynamic programming."""

import itertools

import numpy as np

from case import case


def viterbi_inputs():
    rng = np.random.default_rng(3)
    return rng.integers(0, 6, 30), *(
        rng.dirichlet(np.ones(n), m) for n, m in [(5, None), (5, 5), (6, 5)]
    )


@case(viterbi_inputs, exact=False)
def viterbi(obs, start, trans, emit):
    n_states, steps = trans.shape[0], len(obs)
    score = np.full((steps, n_states), -np.inf)
    back = np.zeros((steps, n_states), dtype=np.intp)
    with np.errstate(divide="ignore"):
        log_t, log_e = np.log(trans), np.log(emit)
    score[0] = np.log(start) + log_e[:, obs[0]]
    for t, symbol in enumerate(obs[1:], start=1):
        candidates = score[t - 1][:, np.newaxis] + log_t
        back[t] = candidates.argmax(0)
        score[t] = candidates.max(0) + log_e[:, symbol]
    path = [int(np.argmax(score[-1]))]
    for t in range(steps - 1, 0, -1):
        path.insert(0, back[t, path[0]])
    return np.array(path), score[-1].max()


def smith_waterman_inputs():
    rng = np.random.default_rng(3)
    return rng.integers(0, 4, 25).astype(np.uint8), rng.integers(0, 4, 31).astype(np.uint8)


@case(smith_waterman_inputs)
def smith_waterman(a, b, match=2, mismatch=-1, gap=-2):
    H = np.zeros((len(a) + 1, len(b) + 1), int)
    for i, j in itertools.product(range(1, H.shape[0]), range(1, H.shape[1])):
        diagonal = H[i - 1, j - 1] + (match if a[i - 1] == b[j - 1] else mismatch)
        H[i, j] = max(0, diagonal, H[i - 1, j] + gap, H[i, j - 1] + gap)
    i, j = np.unravel_index(H.argmax(), H.shape)
    best, pairs = H[i, j], []
    while i > 0 and j > 0 and H[i, j] > 0:
        if H[i, j] == H[i - 1, j] + gap:
            i -= 1
        elif H[i, j] == H[i, j - 1] + gap:
            j -= 1
        else:
            i, j = i - 1, j - 1
            pairs.append((i, j))
    return best, pairs[::-1]
