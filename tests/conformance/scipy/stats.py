"""Small statistical models, as people write them."""

import numpy as np
from scipy import special, stats
from scipy.stats import multivariate_normal, norm

from case import case

POINTS = np.random.default_rng(0).normal(size=(30, 2))
TIMES = np.random.default_rng(1).weibull(1.5, 30)


@case(lambda: (POINTS[:3] / 2, np.linspace(-0.4, 0.4, 9).reshape(3, 3)), grad=(0, 1), exact=False)
def mixture_of_normals(means, factors):
    components = []
    for mean, (a, b, c) in zip(means, factors):
        root = np.array([[np.exp(a), 0], [b, np.exp(c)]])
        components.append(multivariate_normal(mean, root @ root.T))
    logs = np.array([each.logpdf(POINTS) for each in components])
    return special.logsumexp(logs, axis=0, b=np.array([[0.2], [0.3], [0.5]])).sum()


@case(lambda: (np.array([1.4, 0.8, 0.3]), stats.gamma), grad=(0,), exact=False)
def censored_lifetimes(theta, family):
    lifetime = family(theta[0], scale=theta[1] * np.exp(theta[2] * POINTS[:, 0]))
    return np.where(TIMES < 1.2, lifetime.logpdf(TIMES), lifetime.logsf(1.2)).sum()


@case(lambda: (np.array([0.9, 0.5, 4.0]), 25), grad=(0,), exact=False)
def particle_filter(theta, steps):
    rng = np.random.default_rng(2)
    particles, total = norm.rvs(size=20, random_state=rng), 0.0
    for k in range(steps):
        particles = norm(theta[0] * particles, theta[1]).rvs(random_state=rng)
        total += np.log(stats.t.pdf(POINTS[k, 0], df=theta[2], loc=particles).mean())
    return total
