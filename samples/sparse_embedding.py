"""Train an embedding table whose gradient is `SelectedRows`: a step costs only the rows it reads.

    python samples/sparse_embedding.py [--words 1000000] [--steps 1000]

The words in use belong to hidden topics, and words of one topic occur together. Nothing else tells
the table about the topics, yet in the end a word's nearest neighbour shares its topic.
"""

import argparse
import time

import numpy as np

from tostatic import to_static, value_and_grad

TOPICS, WORDS_PER_TOPIC, DIMENSIONS, BATCH, RATE = 20, 50, 16, 256, 0.1


def loss(table, words, neighbours, strangers):
    """Words that occur together should have a high score, and random pairs a low one."""
    vectors = table[words]
    near = np.sum(vectors * table[neighbours], axis=1)
    far = np.sum(vectors * table[strangers], axis=1)
    return np.sum(np.logaddexp(0, -near) + np.logaddexp(0, far))


loss_and_rows = value_and_grad(loss, sparse=(0,))


@to_static(full_graph=True)
def step(table, words, neighbours, strangers):
    value, gradient = loss_and_rows(table, words, neighbours, strangers)
    table -= RATE * gradient
    return value / len(words)


def purity(table, topics):
    """The share of words whose nearest neighbour has the same topic."""
    vectors = table[topics.ravel()]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    scores = vectors @ vectors.T
    np.fill_diagonal(scores, -np.inf)
    topic = np.arange(topics.size) // WORDS_PER_TOPIC
    return np.mean(topic[scores.argmax(axis=1)] == topic)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--words", type=int, default=1_000_000, help="rows of the table")
    parser.add_argument("--steps", type=int, default=1000)
    options = parser.parse_args(argv)
    if options.words < TOPICS * WORDS_PER_TOPIC:
        parser.error(f"--words must be at least {TOPICS * WORDS_PER_TOPIC}")

    rng = np.random.default_rng(0)
    table = rng.standard_normal((options.words, DIMENSIONS), np.float32) / 10
    topics = rng.choice(options.words, (TOPICS, WORDS_PER_TOPIC), replace=False)
    began = time.perf_counter()
    for number in range(1, options.steps + 1):
        pairs = topics[
            rng.integers(TOPICS, size=BATCH), rng.integers(WORDS_PER_TOPIC, size=(2, BATCH))
        ]
        value = step(table, *pairs, rng.choice(topics.ravel(), BATCH))
        if number == 1 or number % 100 == 0:
            print(
                f"step {number:5}  loss {value:.3f}  neighbours in the same topic"
                f" {purity(table, topics):4.0%}  {time.perf_counter() - began:4.1f} s"
            )


if __name__ == "__main__":
    main()
