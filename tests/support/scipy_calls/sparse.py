"""Sparse matrices and their solvers. The calls of `MATRICES` give sparse matrices."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse import linalg as sparse_linalg

from numpy_calls import lines

ROWS, COLUMNS = np.array([0, 3, 1, 0, 4, 3, 2]), np.array([1, 2, 4, 1, 0, 3, 2])  # One is repeated.
BAND = sparse.diags([-1.0, 9.0, -0.5], [-1, 0, 1], (7, 7), format="csc")
OUTSIDE = {name: BAND.asformat(name) for name in "csr coo dia lil dok bsr".split()}
FACTORS, SOLVE = sparse_linalg.splu(BAND), sparse_linalg.factorized(BAND)


def coo(v):
    return sparse.coo_matrix((v, (ROWS, COLUMNS)), shape=(5, 5))


def csr(v):
    return coo(v).tocsr()


def array(v):
    return sparse.csr_array((v, (COLUMNS, ROWS)), shape=(5, 5))


def system(v):
    return (coo(v) + 12 * sparse.eye(5)).tocsc()


def definite(v):
    return sparse.diags([v[1:], 12 + np.arange(7.0), v[1:].conj()], [-1, 0, 1], format="csr")


def operator(matrix):
    return sparse_linalg.LinearOperator(matrix.shape, lambda u: matrix @ u, lambda u: matrix.T @ u)


class Shifted(sparse_linalg.LinearOperator):
    def __init__(self, matrix, shift):
        super().__init__(matrix.dtype, matrix.shape)
        self.matrix, self.shift = matrix, shift

    def _matvec(self, u):
        return self.matrix @ u + self.shift * u


def preconditioner(matrix):
    return sparse_linalg.LinearOperator(matrix.shape, sparse_linalg.spilu(matrix).solve)


def counting_steps(matrix, b):
    sizes = []
    x, info = sparse_linalg.cg(matrix, b, rtol=1e-13, callback=lambda x: sizes.append(x.sum()))
    return x, info, len(sizes)


def modes(pair):
    """What does not depend on the signs or phases of the vectors."""
    return pair[0], np.abs(pair[1]) ** 2


def assembled(cls, v):
    matrix = cls((5, 5))
    for k in range(len(v)):
        matrix[ROWS[k], COLUMNS[k]] += v[k]
        matrix[-1, k % 5] -= 1
    return matrix


def by_elements(block, v):
    matrix = sparse.lil_matrix((5, 5))
    for k in range(4):
        ends = [k, k + 1]
        matrix[np.ix_(ends, ends)] += v[k] * block
    return matrix


def assigned(matrix, key, value):
    matrix[key] = value
    return matrix


def after(matrix, method, *args):
    getattr(matrix, method)(*args)
    return matrix


def with_row_cleared(matrix, row):
    matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]] = 0
    matrix[row, row] = 1
    return matrix


def with_data(matrix, data):
    matrix.data = data
    return matrix


def doubled(matrix):
    matrix *= 2
    matrix += matrix.T
    matrix /= 3
    return matrix


MATRICES = lines("""
sparse.coo_matrix((v, (ROWS, COLUMNS)))
sparse.coo_array((v * 1j, (ROWS, COLUMNS)), shape=(6, 5)).tocsc()
sparse.csr_matrix(([x, 2, s], ([0, 1, 1], [1, 0, 0])), shape=(2, 3))
sparse.csc_array((v[:4], i, np.array([0, 1, 1, 4])), shape=(5, 3)).tocsr()
sparse.csr_matrix(m * cells)
sparse.csc_matrix(m - m[0, 0], dtype=complex)
sparse.csr_array(coo(v))
sparse.csr_matrix((5, 5)) + csr(v)
sparse.lil_matrix(m * cells)
sparse.dia_matrix((m[:3], [-1, 0, 2]), shape=(5, 6))
sparse.bsr_matrix((stacked[:3], np.array([0, 1, 1]), np.array([0, 2, 3])), shape=(6, 6)).tocsr()
sparse.diags(v)
sparse.diags([v[1:], w, x], [-1, 0, 2], format="csr")
sparse.diags([x, -2.0, 1.0], [-1, 0, 1], shape=(4, 5)).T
sparse.diags(v * mask).tocsc()
sparse.diags_array([v, w[:5]], offsets=(0, 2)).tocoo()
sparse.spdiags(m[:2], [0, -1], 6, 6, format="csc")
x * sparse.eye(4, 5, k=1) + sparse.eye(4, 5)
sparse.identity(5, format="csr") - x * csr(v)
sparse.eye_array(5) - array(v)
sparse.kron(csr(v), sparse.diags(w))
sparse.kron(csr(v), two)
sparse.kron(two, array(v), format="csr")
sparse.kron(sparse.eye(3), sparse.diags([x, 2.0], [0, 1], (3, 3))) + sparse.kron(three, sparse.eye(3))
(sparse.kron(sparse.eye(2), csr(v)) + sparse.kron(csr(w), sparse.eye(2)))[1:][:, i]
sparse.kronsum(csr(v), sparse.diags(w[:3]))
sparse.bmat([[csr(v), None], [m.T, sparse.diags(w[:6])]])
sparse.bmat([[csr(v), csr(w)], [csr(w), csr(v)]])
sparse.block_array([[coo(v), coo(w)], [None, coo(v).T]], format="csc")
sparse.block_diag([csr(v), two, array(w)], format="csr")
sparse.hstack([csr(v), csr(w)])
sparse.vstack((csr(v).tocsc(), sparse.eye(5), n))
sparse.tril(csr(v), -1) + sparse.triu(csr(w), format="csc")
assembled(sparse.lil_matrix, v)
assembled(sparse.lil_array, v).tocsc()
assembled(sparse.dok_matrix, v).tocoo()
assembled(sparse.dok_array, v)
assembled(sparse.lil_matrix, v)[1:, i].T * x
by_elements(two, v).tocsr()
assigned(csr(v).tolil(), np.s_[3, :], 0)
assigned(csr(v).tolil(), np.s_[:, i], x).tocsr()
assigned(csr(v).tolil(), np.s_[1, 1:4], w[:3] - w[0]).tocsr()
assigned(csr(v).tolil(), np.s_[:2, 3:], sparse.csr_matrix(two))
assigned(csr(v), (0, 1), x)
assigned(csr(v), (2, -1), x)
assigned(csr(v), np.s_[i, :], 0)
assigned(array(v).tocsc(), (i, i), w[:4])
after(csr(v), "setdiag", w)
after(csr(v).tolil(), "setdiag", x, -1)
after(coo(v), "setdiag", x)
after(coo(v), "sum_duplicates")
after(csr(v * mask), "eliminate_zeros")
after(csr(v) @ csr(w), "sort_indices")
with_row_cleared(csr(v), 3)
with_data(csr(v), w[:6])
with_data(BAND.copy(), np.exp(x * BAND.data))
doubled(csr(v))
doubled(csr(v).tolil())
csr(v)[1:4, ::2]
csr(v)[i][:, i[::-1]]
array(v)[np.ix_(i, [0, 1, 3])]
csr(v).tocsc()[mask[:5], :][:, mask[2:]]
csr(v)[3]
csr(v)[:, 1]
csr(v).getrow(0)
coo(v).T
csr(v).transpose().tocoo()
csr(v).reshape((1, 25))
csr(v + 1j * w).conj().T
csr(v + 1j * w).real - csr(v * 1j).imag
coo(v).astype(complex)
-csr(v) / x
abs(coo(v))
csr(v).power(2)
array(v) ** 3
csr(v) ** 3
csr(v).expm1()
csr(v).maximum(coo(w).T)
array(v).minimum(array(w))
csr(v).multiply(csr(w).T)
csr(v).multiply(w[:5, None])
array(v) * w[:5]
sparse.diags(v).multiply(seven)
csr(v) - csr(v * mask)
csr(v).tocsc() + coo(w)
coo(v) * csr(w)
array(v).T @ array(v)
sparse.diags(w[:5] - w[0]) @ csr(v) @ sparse.diags(w[:5])
sparse.diags(v[1:], 1) @ sparse.diags(w)
sparse.diags(v) @ BAND + OUTSIDE["dia"] - OUTSIDE["coo"].T
x * OUTSIDE["lil"] + OUTSIDE["dok"] @ OUTSIDE["bsr"]
sparse_linalg.inv(system(v))
csgraph.laplacian(csr(v))
csgraph.laplacian(abs(array(v)), normed=True, symmetrized=True)
""")

DENSE = [f"({call}).toarray()" for call in MATRICES]

SMOOTH = DENSE[::3] + lines("""
csr(v) @ w[:5]
coo(v) * m
w[:5] @ csr(v).tocsc()
n @ array(v)
csr(v * 1j).dot(w[:5])
sparse.diags([v, w[1:]], [0, -1]) @ v
sparse.diags(v - v[0]).tocsr() @ w
BAND @ v, BAND.T @ v, v @ OUTSIDE["csr"], BAND @ seven
OUTSIDE["lil"] @ v + OUTSIDE["lil"][1, 2] + BAND[2, 1]
array(v) + m[:, :5]
np.asarray(m[:, :5] - csr(v))
csr(v).sum(), array(v).sum(axis=0), array(v).mean(1)
np.asarray(csr(v).sum(axis=1)).ravel(), csr(v).sum(0).A1
np.array(1 / (20 + csr(v).sum(1))).flatten()
np.asarray(csr(v).todense())
csr(v).diagonal(), csr(v).diagonal(1), coo(v).diagonal(-4), csr(v).trace()
csr(v)[0, 1], csr(v)[1, 1], (csr(v) - csr(v * mask))[3, 2]
array(v)[i, i[::-1]], np.asarray(csr(v)[i, i])
csr(v).data, csr(v).indices, csr(v).indptr, csr(v).nnz, coo(v).row
csr(v).max(), csr(v).min()
np.sum(csr(v)), np.abs(coo(v)).sum(), np.ravel(np.mean(csr(v), 0)), [row.sum() for row in csr(v)][2]
array(v)[2].toarray(), array(v)[:, 1] @ w[:5]
csr(v).multiply(csr(v) > x).toarray()
sparse.find(csr(v))
sparse_linalg.spsolve(system(v), w[:5])
sparse_linalg.spsolve(system(v).tocsr(), m)
sparse_linalg.spsolve(system(v * 1j), w[:5, None])
sparse_linalg.spsolve(sparse.diags(v - v[0]) + OUTSIDE["dia"], w)
sparse_linalg.spsolve(BAND + sparse.diags(v[2:] - v[2], 2), w)
sparse_linalg.splu(system(v)).solve(m, "T")
sparse_linalg.splu(system(v + 1j * w), permc_spec="MMD_AT_PLUS_A").solve(w[:5], trans="H")
sparse_linalg.factorized(system(v))(w[:5])
FACTORS.solve(v), SOLVE(seven)
sparse_linalg.spsolve_triangular(sparse.tril(system(v), format="csr"), m)
sparse_linalg.spsolve_triangular(sparse.triu(csr(v), format="csr"), w[:5], False, unit_diagonal=True)
sparse_linalg.cg(definite(v), w, rtol=1e-13)
sparse_linalg.cg(definite(v + 1j * w), w, v, rtol=1e-13, M=sparse.diags(1 / (9 + w)))
sparse_linalg.cg(operator(definite(v)), w, rtol=1e-13)
sparse_linalg.cg(definite(v).toarray(), w, rtol=1e-13)
counting_steps(definite(v), w)
sparse_linalg.cg(Shifted(definite(v), x), Shifted(BAND, x) @ w, rtol=1e-13)
sparse_linalg.gmres(system(v), w[:5], rtol=1e-13, restart=5, M=preconditioner(system(v)))
sparse_linalg.gmres(operator(system(v * 1j)), w[:5], rtol=1e-13, M=preconditioner(system(w * 1j)))
sparse_linalg.bicgstab(operator(system(v)), w[:5], rtol=1e-13)
(2 * operator(csr(v)) - sparse_linalg.aslinearoperator(csr(w)).T @ operator(csr(v)).H) @ m
modes(sparse_linalg.eigsh(definite(v), 2, sigma=0))
modes(sparse_linalg.eigsh(definite(v), 3, M=definite(w), which="SM"))
sparse_linalg.eigsh(definite(v), k=3, which="SA", return_eigenvectors=False)
modes(sparse_linalg.eigs(definite(v) + sparse.diags(w[2:] / 9, 2), 1, sigma=x))
sparse_linalg.norm(coo(v)), sparse_linalg.norm(csr(v), 1), sparse_linalg.norm(system(v), axis=0)
csgraph.laplacian(seven, return_diag=True)
""")

FIRST_ORDER = [call for call in DENSE if call not in SMOOTH] + lines("""
sparse_linalg.bicg(system(v), w[:5], rtol=1e-13)
sparse_linalg.qmr(operator(system(v)), w[:5], rtol=1e-13)
sparse_linalg.cgs(system(v), w[:5], rtol=1e-13)
sparse_linalg.tfqmr(system(v), w[:5], rtol=1e-13)
sparse_linalg.lgmres(system(v), w[:5], rtol=1e-13)
sparse_linalg.gcrotmk(system(v), w[:5], rtol=1e-13)
sparse_linalg.minres(definite(v), w, rtol=1e-14, shift=x)
sparse_linalg.lsqr(system(v)[:, :3], w[:5], atol=1e-14, btol=1e-14)[0]
sparse_linalg.lsqr(system(v)[:3], w[:3], atol=1e-14, btol=1e-14)[0]
sparse_linalg.lsmr(operator(csr(v)), w[:5], x, 1e-14, 1e-14, maxiter=50)[0]
""")

VALUES = lines("""
sparse.issparse(csr(v)), sparse.isspmatrix_csr(coo(v)), isinstance(array(v), sparse.csr_array)
csr(v).format, csr(v).shape, csr(v).ndim, csr(v).dtype == float, csr(v).count_nonzero()
csr(v * mask).nonzero()
csr(v).sum(1), csr(v).todense()
sparse.csr_matrix((counts, (ROWS, COLUMNS))) @ counts[:5]
sparse.coo_matrix((v, (ROWS, COLUMNS)), shape=(3, 3))
csr(v) + BAND
csr(v) @ v
csr(v)[far]
csr(v).tolil()[5, 0]
sparse_linalg.spsolve(csr(v), w[:5] * 0 + 1) * 0
sparse_linalg.spsolve(csr(v * mask), w[:5])
sparse_linalg.splu(csr(v * mask).tocsc()).solve(w[:5])
FACTORS.solve(v * 1j)
""")
