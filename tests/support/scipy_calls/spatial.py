"""Calls into `scipy.spatial`."""

import numpy as np
from scipy import spatial
from scipy.spatial import distance

from numpy_calls import lines


def matern(r):
    return (1 + r) * np.exp(-r)


def gap(u, v):
    return np.sin(u - v).sum()


SMOOTH = lines("""
distance.cdist(points, three), distance.cdist(m, f, 'sqeuclidean')
matern(distance.cdist(points / x, points / x))
distance.cdist([[x, 1]], two, 'cityblock'), distance.cdist(m, f, 'Chebyshev')
distance.cdist(m, f, 'minkowski', p=3), distance.cdist(m, f, 'minkowski', p=1.5, w=reals[:6])
distance.cdist(m, f, 'cosine'), distance.cdist(m, f, 'correlation', w=reals[:6])
distance.cdist(points, three, 'seuclidean'), distance.cdist(points, three, 'se', V=reals[:3])
distance.cdist(points, three, 'mahalanobis'), distance.cdist(two, two.T + 1, 'mah', VI=two @ two.T)
distance.cdist(m, f, 'braycurtis'), distance.cdist(m, f, metric='canberra')
distance.cdist(m**2, f**2, 'jensenshannon')
distance.cdist(points, three, gap), distance.pdist(points, gap)
distance.pdist(points), distance.pdist(m, 'sqeuclidean', w=reals[:6])
distance.pdist(m, 'cosine'), distance.pdist(points, 'mahalanobis'), distance.pdist(m, 'minkowski', p=k)
distance.squareform(distance.pdist(points)), distance.squareform(v[:6], 'tomatrix')
distance.squareform(distance.cdist(m, m)), distance.squareform(four, checks=False)
spatial.distance_matrix(points, points), spatial.distance_matrix(m, f, p=1)
spatial.minkowski_distance(m, f), spatial.minkowski_distance(v, w, np.inf)
distance.euclidean(v, w), distance.euclidean([x, 1], (2, s), reals[:2]), distance.sqeuclidean(v, w)
distance.minkowski(v, w, 3, reals), distance.cityblock(v, w), distance.chebyshev(v, w)
distance.cosine(v, w), distance.correlation(v, w, reals)
distance.seuclidean(v, w, reals), distance.mahalanobis(v, w, seven @ seven.T)
distance.braycurtis(v, w), distance.canberra(v, w)
distance.jensenshannon(v**2, w**2), distance.jensenshannon(m**2, f**2, 2, axis=1)
""")

VALUES = lines("""
distance.cdist(picks, two.astype(np.float32)), distance.cdist(flat, n), distance.pdist(m[:1])
distance.cdist(holed, m, 'chebyshev'), distance.cdist(holed, 0 * m, 'canberra')
distance.cdist(holed, 0 * m, 'cosine'), distance.cdist(cells, cells, 'hamming')
distance.cdist(m, n)
distance.pdist(m, w=-reals[:6])
distance.squareform(empty), distance.squareform(counts[:3])
distance.squareform(v)
distance.squareform(four)
distance.euclidean(v, wild)
""")
