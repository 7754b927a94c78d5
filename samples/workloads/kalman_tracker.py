"""Extended Kalman filter for a target seen in range and bearing, with missed detections,
followed by an RTS smoother. The loss is the negative log-likelihood, for tuning the noise
levels."""

import numpy as np


class Tracker:
    def __init__(self, x0, q, r, dt):
        self.x = x0.copy()
        self.P = np.diag([25.0, 25.0, 4.0, 4.0])
        self.F = np.eye(4)
        self.F[0, 2] = self.F[1, 3] = dt
        self.Q = np.diag(q) * dt
        self.R = np.diag(r)
        self.log_likelihood = 0.0

    def predict(self):
        self.x = self.F @ self.x
        self.P = self.F @ self.P @ self.F.T + self.Q

    def update(self, z):
        px, py = self.x[:2]
        dist = np.hypot(px, py)
        H = np.array([[px / dist, py / dist, 0, 0], [-py / dist**2, px / dist**2, 0, 0]])
        y = z - np.array([dist, np.arctan2(py, px)])
        y[1] = (y[1] + np.pi) % (2 * np.pi) - np.pi
        S = H @ self.P @ H.T + self.R
        K = self.P @ H.T @ np.linalg.inv(S)
        self.x += K @ y
        A = np.eye(4) - K @ H
        self.P = A @ self.P @ A.T + K @ self.R @ K.T
        self.log_likelihood -= 0.5 * (
            y @ np.linalg.solve(S, y) + np.log(np.linalg.det(2 * np.pi * S))
        )


def run(log_q, log_r, x0, measurements, dt=0.5):
    kf = Tracker(x0, np.exp(log_q), np.exp(log_r), dt)
    means, covs = [], []
    for z in measurements:
        kf.predict()
        if not np.isnan(z).any():
            kf.update(z)
        means.append(kf.x.copy())
        covs.append(kf.P.copy())

    track = np.stack(means)
    for t in range(len(track) - 2, -1, -1):
        ahead = kf.F @ covs[t] @ kf.F.T + kf.Q
        gain = np.linalg.solve(ahead, kf.F @ covs[t]).T
        track[t] += gain @ (track[t + 1] - kf.F @ means[t])
    return track, kf.log_likelihood


def loss(log_q, log_r, x0, measurements, dt=0.5):
    return -run(log_q, log_r, x0, measurements, dt)[1] / len(measurements)


GRAD = (0, 1, 2)


def inputs(size):
    n = {"small": 40, "full": 4000}[size]
    rng = np.random.default_rng(9)
    t = 0.5 * np.arange(1, n + 1)
    px, py = 400 * np.cos(0.01 * t), 250 * np.sin(0.01 * t) + 30 * np.sin(0.05 * t)
    z = np.column_stack([np.hypot(px, py), np.arctan2(py, px)]) + rng.normal(0, [2.0, 0.01], (n, 2))
    z[rng.random(n) < 0.1] = np.nan
    return np.log([0.05, 0.05, 0.2, 0.2]), np.log([3.0, 2e-4]), np.array([398.0, 2.0, 0.5, 3.0]), z
