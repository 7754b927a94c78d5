"""One epoch of skip-gram with negative sampling in float32, in mini-batches, updating both
embedding tables in place (a word may appear several times in a batch)."""

import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-np.clip(z, -15, 15)))


def batches(n, size):
    for start in range(0, n, size):
        yield slice(start, min(start + size, n))


def run(w_in, w_out, centres, contexts, negatives, batch_size=256, lr=0.025, min_lr=1e-3):
    assert len(centres) == len(contexts) == len(negatives), "one context per centre word"
    losses = []
    for batch in batches(len(centres), batch_size):
        rate = max(min_lr, lr * (1 - batch.start / len(centres)))
        words = centres[batch]
        targets = np.concatenate([contexts[batch, np.newaxis], negatives[batch]], axis=1)
        h, out = w_in[words], w_out[targets]

        prob = sigmoid(np.einsum("bd,bkd->bk", h, out))
        losses.append(-(np.log(prob[:, 0]).sum() + np.log1p(-prob[:, 1:]).sum()) / len(words))

        prob[:, 0] -= 1
        prob[:, 1:][targets[:, 1:] == targets[:, :1]] = 0  # drew the true context by accident
        np.subtract.at(w_in, words, rate * (prob[:, :, None] * out).sum(axis=1))
        np.subtract.at(w_out, targets, rate * prob[:, :, None] * h[:, None, :])
    return np.array(losses, dtype=np.float32)


def inputs(size):
    vocab, dim, pairs, batch = {"small": (100, 16, 500, 64), "full": (20_000, 64, 50_000, 256)}[
        size
    ]
    rng = np.random.default_rng(13)
    freq = 1 / (np.arange(vocab) + 20.0)
    freq /= freq.sum()
    w_in, w_out = (rng.normal(0, 0.15, (vocab, dim)).astype(np.float32) for _ in range(2))
    centres = rng.choice(vocab, pairs, p=freq).astype(np.int32)
    contexts = ((centres + rng.integers(1, 6, pairs)) % vocab).astype(np.int32)
    negatives = rng.choice(vocab, (pairs, 5), p=freq).astype(np.int32)
    return w_in, w_out, centres, contexts, negatives, batch
