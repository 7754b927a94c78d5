"""Inverse kinematics of a planar five-link arm that draws a rose curve. It starts fully stretched,
where the Jacobian is singular, and falls back to a damped step there. Progress goes to a log and a
callback.
"""

import io
import logging

import numpy as np

log = logging.getLogger("arm_path_tracking")


class Link:
    def __init__(self, length, mass):
        self.length, self.mass = length, mass

    def transform(self, angle):
        c, s = np.cos(angle), np.sin(angle)
        return np.array([[c, -s, self.length * c], [s, c, self.length * s], [0.0, 0.0, 1.0]])


def joint_positions(links, q):
    T = np.eye(3)
    points = [T[:2, 2]]
    for link, angle in zip(links, q):
        T = T @ link.transform(angle)
        points.append(T[:2, 2])
    return np.array(points)


def reach(links, q, target, rest, iterations=4):
    for _ in range(iterations):
        points = joint_positions(links, q)
        arms = points[-1] - points[:-1]
        J = np.vstack([-arms[:, 1], arms[:, 0]])
        try:
            pinv = J.T @ np.linalg.inv(J @ J.T)
        except np.linalg.LinAlgError:
            log.warning("singular pose, taking a damped step")
            pinv = J.T @ np.linalg.inv(J @ J.T + 0.1 * np.eye(2))
        dq = pinv @ (target - points[-1]) + 0.05 * (np.eye(len(q)) - pinv @ J) @ (rest - q)
        q = q + dq * min(1.0, 0.2 / np.linalg.norm(dq))
    return q


def gravity_torques(links, points):
    torques = np.zeros(len(links))
    for i, link in enumerate(links):
        centre = 0.5 * (points[i, 0] + points[i + 1, 0])
        torques[: i + 1] += 9.81 * link.mass * (centre - points[: i + 1, 0])
    return torques


def run(links, waypoints, on_waypoint=None):
    stream = io.StringIO()
    handler = logging.StreamHandler(stream)
    handler.setFormatter(logging.Formatter("%(levelname)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    q, rest = np.zeros(len(links)), np.linspace(-0.5, 0.8, len(links))
    poses, peak = [], np.zeros(len(links))
    try:
        for k, target in enumerate(waypoints):
            q = reach(links, q, target, rest)
            points = joint_positions(links, q)
            peak = np.maximum(peak, np.abs(gravity_torques(links, points)))
            poses.append(q)
            log.debug("waypoint %d reached with %s", k, q)
            if k % 1000 == 0:
                log.info("waypoint %d, elbow at %.3g rad", k, q[2])
            if on_waypoint is not None:
                on_waypoint(k, points[-1])
    finally:
        log.removeHandler(handler)
    np.testing.assert_allclose(points[-1], waypoints[-1], atol=1e-2)
    return np.array(poses), peak, stream.getvalue()


def report(k, tip):
    if k % 800 == 50:
        print(f"pen at ({tip[0]:.3g}, {tip[1]:.3g})")


def inputs(size):
    s = 0.01 * np.arange({"small": 55, "full": 2700}[size])
    r = 0.35 * np.cos(2.5 * s)
    links = [Link(l, m) for l, m in zip([0.6, 0.5, 0.4, 0.3, 0.2], [4.0, 3.0, 2.2, 1.1, 0.5])]
    return links, np.column_stack([1.1 + r * np.cos(s), 0.6 + r * np.sin(s)]), report
