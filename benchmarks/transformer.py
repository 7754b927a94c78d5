"""A small language model in plain NumPy. It writes to no array, so JAX can run the same code."""

import numpy as np

WORDS, WIDTH, HEADS, BATCH, LENGTH = 256, 64, 4, 8, 32


def layer_norm(x, gain, bias):
    mean = x.mean(axis=-1, keepdims=True)
    variance = x.var(axis=-1, keepdims=True)
    return gain * (x - mean) / np.sqrt(variance + 1e-5) + bias


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def split_heads(x):
    batch, length, width = x.shape
    return x.reshape(batch, length, HEADS, width // HEADS).transpose(0, 2, 1, 3)


def by_matmul(q, k, v, mask):
    heads_q, heads_k, heads_v = split_heads(q), split_heads(k), split_heads(v)
    scores = heads_q @ heads_k.transpose(0, 1, 3, 2) / np.sqrt(heads_q.shape[-1])
    mixed = softmax(np.where(mask, scores, -1e9)) @ heads_v
    return mixed.transpose(0, 2, 1, 3).reshape(q.shape)


def by_einsum(q, k, v, mask):
    batch, length, width = q.shape
    shape = (batch, length, HEADS, width // HEADS)
    scores = np.einsum("bthd,bshd->bhts", q.reshape(shape), k.reshape(shape)) / np.sqrt(shape[-1])
    weights = softmax(np.where(mask, scores, -1e9))
    return np.einsum("bhts,bshd->bthd", weights, v.reshape(shape)).reshape(q.shape)


def head_by_head(q, k, v, mask):
    size = q.shape[-1] // HEADS
    heads = []
    for h in range(HEADS):
        part = slice(h * size, (h + 1) * size)
        scores = q[..., part] @ k[..., part].swapaxes(-1, -2) / np.sqrt(size)
        heads.append(softmax(np.where(mask, scores, -1e9)) @ v[..., part])
    return np.concatenate(heads, axis=-1)


ATTENTION = {"matmul": by_matmul, "einsum": by_einsum, "head by head": head_by_head}


def loss(params, tokens, targets, attention):
    batch, length = tokens.shape
    x = params["words"][tokens] + params["positions"][:length]
    mask = np.tril(np.ones((length, length), dtype=bool))
    for p in params["blocks"]:
        h = layer_norm(x, p["gain1"], p["bias1"])
        x = x + attention(h @ p["query"], h @ p["key"], h @ p["value"], mask) @ p["output"]
        h = layer_norm(x, p["gain2"], p["bias2"])
        x = x + gelu(h @ p["up"] + p["up_bias"]) @ p["down"] + p["down_bias"]
    logits = layer_norm(x, params["gain"], params["bias"]) @ params["words"].T
    logits = logits - logits.max(axis=-1, keepdims=True)
    log_p = logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))
    return -log_p.reshape(batch * length, -1)[np.arange(batch * length), targets.ravel()].mean()


def inputs(blocks):
    rng = np.random.default_rng(0)

    def weights(*shape):
        return rng.standard_normal(shape) / np.sqrt(shape[0])

    def block():
        p = {name: weights(WIDTH, WIDTH) for name in ("query", "key", "value", "output")}
        p |= {name: np.ones(WIDTH) for name in ("gain1", "gain2")}
        p |= {name: np.zeros(WIDTH) for name in ("bias1", "bias2", "down_bias")}
        p |= {"up": weights(WIDTH, 4 * WIDTH), "up_bias": np.zeros(4 * WIDTH)}
        return p | {"down": weights(4 * WIDTH, WIDTH)}

    params = {"words": weights(WORDS, WIDTH), "positions": weights(2 * LENGTH, WIDTH)}
    params |= {"gain": np.ones(WIDTH), "bias": np.zeros(WIDTH)}
    params["blocks"] = [block() for _ in range(blocks)]
    tokens, targets = rng.integers(WORDS, size=(2, BATCH, LENGTH))
    return params, tokens, targets
