"""Calls into `scipy.linalg`."""

from scipy import linalg

from numpy_calls import lines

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
""")
