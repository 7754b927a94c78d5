"""A neural network whose layers are objects with a backward method of their own."""

import numpy as np

from case import case


class Layer:
    def __init__(self, n_in, n_out, rng):
        self.w = rng.standard_normal((n_in, n_out)) * np.sqrt(2.0 / n_in)
        self.b = np.zeros(n_out)

    def __call__(self, x):
        self.x = x
        return x @ self.w + self.b

    def backward(self, g, lr):
        down = g @ self.w.T
        self.w -= lr * self.x.T @ g
        self.b -= lr * g.sum(0)
        return down


class Hidden(Layer):
    def __call__(self, x):
        self.z = super().__call__(x)
        return np.maximum(self.z, 0)

    def backward(self, g, lr):
        g[self.z <= 0] = 0
        return super().backward(g, lr)


def train_classifier_inputs():
    rng = np.random.default_rng(3)
    return (
        [Hidden(6, 9, rng), Layer(9, 5, rng)],
        rng.normal(size=(20, 6)),
        rng.integers(0, 5, 20),
        rng,
    )


@case(train_classifier_inputs, exact=False)
def train_classifier(layers, x, labels, rng, epochs=2, batch=8, lr=0.1):
    history = {"loss": [], "accuracy": []}
    for _ in range(epochs):
        order = rng.permutation(len(x))
        for first in range(0, len(x), batch):
            chosen = order[first : first + batch]
            out = x[chosen]
            for layer in layers:
                out = layer(out)
            p = np.exp(out - np.logaddexp.reduce(out, axis=1, keepdims=True))
            history["loss"].append(-np.log(p[range(len(p)), labels[chosen]]).mean())
            history["accuracy"].append((p.argmax(1) == labels[chosen]).mean())
            g = (p - np.eye(p.shape[1])[labels[chosen]]) / len(p)
            for layer in reversed(layers):
                g = layer.backward(g, lr)
    return {name: np.round(values, 6) for name, values in history.items()}
