"""Calls into `scipy.linalg`."""

import numpy as np
from scipy import linalg

from numpy_calls import lines

FACTORS = linalg.lu_factor(np.vander(np.linspace(1, 2, 7)) + np.eye(7)[::-1])


def definite(a):
    """Its two triangles differ, and each makes a positive definite matrix."""
    return a + 40 * np.eye(len(a))


def symmetric(a):
    return a @ a.conj().T + np.eye(len(a))


def chain(links):
    """Large enough for a derivative to look for the eigenpairs that are used."""
    return np.diag(np.arange(42.0)) + np.tile(links, 6)[:, None] / 9


def half_band(rows, main):
    return rows + 30.0 * (np.arange(len(rows)) == main)[:, None]


def sizes(found):
    """Values, and vectors without their phases."""
    return (found[0], *[np.abs(each) ** 2 for each in found[1:]])


def projector(basis):
    return basis @ basis.T


def finite(values):
    return values[np.abs(values) < 1e6]


def overwriting(function, a, **flags):
    work = a.copy("F")
    return function(work, **flags) + 0, work


def or_none(function, *args):
    try:
        return function(*args)
    except ValueError:
        return None


def stationary(rates):
    return linalg.null_space((rates**2 - np.diag((rates**2).sum(1))).T) ** 2


SMOOTH = lines("""
linalg.inv(seven)
linalg.det(four)
linalg.solve(seven, v)
linalg.expm(four / 4)
linalg.solve(four + 20 * np.eye(4), v[:4], assume_a='pos')
linalg.cholesky(four + 20 * np.eye(4))
linalg.cho_solve(linalg.cho_factor(four + 20 * np.eye(4), lower=True), v[:4])
linalg.solve_triangular(linalg.cholesky(seven + 20 * np.eye(7)), v)
linalg.solve_triangular(seven, seven.T, 'T', True)
linalg.solve_triangular(seven, v, 0, 0, True)
linalg.solve_triangular(seven + 1j * seven.T, v * (1 + 2j), 'T')
linalg.solve_triangular(seven + 1j * seven.T, v, 'C', True)
linalg.solve_triangular(seven, v * 1j, k - 1)
linalg.cho_solve((seven + 1j * seven.T, True), v)
linalg.cho_solve((seven + 1j * seven.T, False), v)
linalg.inv(stacked, check_finite=False), linalg.inv(definite(four), assume_a='pos', lower=True)
linalg.det(seven + 1j), linalg.det(stacked), linalg.det(four.astype(np.float64), False, False)
linalg.solve(np.kron(wide[:10, :10], seven) / 99 + 9 * np.eye(70), np.tile(v, 10))
linalg.solve([[x, 1], [2, s]], [1, x])
linalg.solve(stacked, three), linalg.solve(stacked, v[:3]), linalg.solve(three, stacked)
linalg.solve(seven, v, assume_a='sym'), linalg.solve(seven, seven.T, True, assume_a='symmetric')
linalg.solve(definite(four + 1j * four.T), four, lower=True, assume_a='her')
linalg.solve(seven, v, transposed=True, overwrite_a=True, check_finite=False)
linalg.solve(seven, v, assume_a='diagonal'), linalg.solve(seven, v, assume_a='tridiagonal')
linalg.solve(definite(seven), v, assume_a='upper triangular')
linalg.solve(np.triu(definite(seven), -1), v, assume_a='banded')
linalg.cholesky(definite(three) + stacked, lower=True)
linalg.cho_factor(definite(four), overwrite_a=True)[0]
linalg.cho_solve(linalg.cho_factor(symmetric(seven + 1j)), seven, check_finite=False)
overwriting(linalg.cholesky, definite(four), overwrite_a=True)
overwriting(lambda b, **flags: linalg.lu_solve(FACTORS, b, **flags), v, overwrite_b=True)
linalg.lu_solve(linalg.lu_factor(seven), v)
linalg.lu_solve(linalg.lu_factor(seven), seven.T, trans=1)
linalg.lu_solve(linalg.lu_factor(four + 1j * four.T), v[:4], 2)
linalg.lu_solve(linalg.lu_factor(four + 1j * four.T), v[:4], 1)
linalg.lu_factor(m)[0], linalg.lu_factor(n)[0]
linalg.lu(four)
linalg.lu(n, permute_l=True), linalg.lu(m, p_indices=True)
linalg.solve_banded((1, 1), half_band(m[:3], 1), v[:6])
linalg.solve_banded([k, 1], half_band(m[:4], 1) + 1j, n, check_finite=False)
linalg.solve_banded((0, 4), half_band(points, 4), v[:3])
linalg.solveh_banded(half_band(m[:2], 1), v[:6])
linalg.solveh_banded(half_band(m[:3] + 1j * f[:3], 0), n, lower=True)
linalg.cholesky_banded(half_band(m[:3], 2))
linalg.cho_solve_banded((linalg.cholesky_banded(half_band(m[:3], 0), lower=True), True), v[:6])
linalg.cho_solve_banded((linalg.cholesky_banded(half_band(m[:2] + 1j, 1)), False), n)
linalg.solve_toeplitz(v, w), linalg.solve_toeplitz((v + 1j, w), seven)
linalg.solve_circulant(v, w), linalg.solve_circulant(v + 1j, seven)
linalg.matmul_toeplitz((v, w[:6]), n), linalg.matmul_toeplitz(v + 1j, w)
sizes(linalg.eigh(definite(seven)))
linalg.eigh(seven, lower=False, eigvals_only=True), linalg.eigvalsh(four, check_finite=False)
sizes(linalg.eigh(four + 1j * four.T, driver='evd'))
linalg.eigh(seven, definite(seven.T))
sizes(linalg.eigh(seven, subset_by_index=[0, k]))
sizes(linalg.eigh(seven, definite(seven.T), subset_by_index=(5, 6)))
linalg.eigvalsh(seven, definite(seven.T), subset_by_value=(0, np.inf))
linalg.eigvalsh(chain(v), np.diag(np.tile(reals, 6)))[1:4], linalg.eigh(chain(v))[1][:, 3:5] ** 2
abs(linalg.eigh(chain(v + 1j * w), subset_by_index=(0, 9))[1])
abs(linalg.eigh(chain(v + 1j * w), chain(w) / 9 + 9 * np.eye(42), subset_by_index=(2, 4))[1][:, 1])
linalg.eigh_tridiagonal(v, w[1:])
sizes(linalg.eigh_tridiagonal(v, w[1:], select='i', select_range=(0, 2)))
linalg.eigvalsh_tridiagonal(v, w[1:], 'v', (0, 9)), linalg.eigvalsh_tridiagonal(v, [x] * 6)
sizes(linalg.eig_banded(m[:3], lower=True))
sizes(linalg.eig_banded(m[:3] + 1j * f[:3], select='i', select_range=(1, 2)))
linalg.eigvals_banded(m[:2])
linalg.eigvals(seven), linalg.eigvals(four + 1j, check_finite=False)
linalg.eigvals(seven, definite(seven.T))
finite(linalg.eigvals(four, np.diag([1, x, 1, 0])))
linalg.eig(four)[1] + 0j, linalg.eig(four, right=False)
sizes(linalg.eig(four, left=True, right=False))
linalg.eig(symmetric(three) + np.triu(three) / 9, left=True)
sizes(linalg.eig(four, definite(four.T), left=True))
linalg.svd(m, full_matrices=False)
linalg.svd(four, lapack_driver='gesvd'), linalg.svd(m, compute_uv=False)
linalg.svdvals(n), linalg.svdvals(four + 1j, check_finite=False)
linalg.qr(four), linalg.qr(m)
linalg.qr(n), linalg.qr(points, mode='economic'), linalg.qr(points, mode='r')
linalg.qr(points + 1j, mode='economic', pivoting=True)
linalg.norm(v), linalg.norm(m), linalg.norm(m, axis=1), linalg.norm(v + 1j, 2, check_finite=False)
linalg.norm(v, 1), linalg.norm(m, np.inf), linalg.norm(m, 2), linalg.norm(m, 'nuc')
linalg.norm(v * 1e200) / 1e200, linalg.norm([x * 1e-200, 0]) * 1e200
linalg.lstsq(points, v[:5])[::3], np.sum(linalg.lstsq(points, w[:5])[1])
linalg.lstsq(m, m.T[:5], cond=1e-10)[0], linalg.lstsq(n, f.T)[:2]
linalg.lstsq(points, v[:5], lapack_driver='gelsy')[0]
linalg.pinv(m), linalg.pinv(np.outer(v, w), rtol=1e-9, return_rank=True)
linalg.pinvh(four), linalg.pinvh(np.outer(v, v), atol=1e-9, lower=False)
stationary(four)
linalg.orth(points)
linalg.polar(three), linalg.polar(points, 'left'), linalg.polar(m + 1j)
linalg.polar(np.eye(3) + (x - 0.3) * three)
linalg.orthogonal_procrustes(points, m[:, :3])
linalg.expm(stacked / 9), linalg.expm(1j * seven), linalg.expm([[0, x], [-x, s]])
linalg.expm(np.triu(four) * 2 - 9 * np.eye(4)), linalg.expm(np.diag(v) / 9), linalg.expm(0 * two)
linalg.expm_frechet(three / 4, three.T)
linalg.cosm(three / 4), linalg.sinm(three / 4), linalg.coshm(three / 4), linalg.sinhm(two + 1j)
linalg.sqrtm(definite(four)), linalg.sqrtm(four + 1j * four.T)
linalg.solve_sylvester(definite(three), four, m[:3, :4])
linalg.solve_continuous_lyapunov(-definite(four), four.T)
linalg.solve_discrete_lyapunov(four / 20 + 0.1j, four.T)
linalg.solve_discrete_lyapunov(two / 9, [[1, x], [x, 2]])
linalg.solve_continuous_are(three, points[:3, :2], symmetric(three.T), symmetric(two))
linalg.solve_discrete_are(three / 4, points[:3, :1], symmetric(three.T), x, s=v[:3, None] / 99)
linalg.toeplitz(v), linalg.toeplitz(v + 1j), linalg.toeplitz([x, 1], w)
linalg.circulant(v), linalg.hankel(v), linalg.hankel(v[:3], w)
linalg.block_diag(two, v, x, [[1, 2]]), linalg.block_diag(*[three] * 2)
linalg.companion(v), linalg.leslie(v, w[1:]), linalg.fiedler(v)
linalg.khatri_rao(m, f), linalg.diagsvd(v[:3], 5, 3)
linalg.convolution_matrix(v, 4), linalg.convolution_matrix(v[:4], 9, 'same')
linalg.convolution_matrix(v, 4, 'valid')
""")

FIRST_ORDER = lines("""
linalg.logm(definite(four)), linalg.logm(four + 1j * four.T)
linalg.fractional_matrix_power(symmetric(three), x)
""")

VALUES = lines("""
linalg.solve(np.outer(v, 0 * v), w)
linalg.solve(seven, wild)
or_none(linalg.solve, seven, wild), or_none(linalg.cholesky, -definite(four))
linalg.solve(four - 40 * np.eye(4), v[:4], assume_a='pos')
linalg.solve(three.astype(np.float32), i[:3]), linalg.inv(picks[:2])
linalg.cho_factor(-definite(four))
linalg.solveh_banded(-half_band(m[:2], 1), v[:6])
linalg.norm(wild)
linalg.norm(empty), linalg.norm(i), linalg.norm(m[:, ::2].copy(), 1), linalg.norm(wild, check_finite=False)
linalg.lstsq(np.outer(v, w[:2]), v, 1e-9)[:3], linalg.lstsq(points, v[:5])
linalg.toeplitz(i, empty), linalg.hankel(i, mask)
linalg.companion([0, x])
projector(linalg.null_space(points.T))
""")
