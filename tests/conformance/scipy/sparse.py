"""Small models with sparse matrices in loops, in lists and at graph breaks."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from case import case


def rod():
    return (np.linspace(1.0, 2.0, 6),)


def conduction(k):
    return sparse.diags([-k[1:], 1 + 3 * k, -k[:-1]], [-1, 0, 1], format="csc")


@case(rod, grad=(0,), exact=False, native=False)
def crank_nicolson_with_a_fixed_end(k):
    implicit = conduction(k).tolil()
    implicit[0, :] = 0
    implicit[0, 0] = 1
    solve, explicit, u = linalg.factorized(implicit.tocsc()), conduction(k / 9), np.ones(len(k))
    for _ in range(20):
        u = solve(explicit @ u) + k
    return u


@case(rod, grad=(0,), exact=False, native=False)
def newton_steps_from_a_jacobian_with_zeros(k):
    u = np.zeros(len(k))
    for _ in range(2):
        coupling = sparse.diags((u + k - 1)[1:] * u[:-1], 1) + sparse.diags(k[:-2] - 1, -2)
        u -= linalg.spsolve(conduction(k) + coupling, conduction(k) @ u + u**3 - 1)
    return u


@case(rod, grad=(0,), exact=False, native=False)
def as_many_blocks_as_there_are_cells(k):
    blocks = [np.array([[2 + a, 1], [a, 3]]) for a in k]
    return linalg.spsolve(sparse.block_diag(blocks, format="csc"), np.ones(2 * len(k)))


@case(rod, graph=False, exact=False, native=False)
def python_gets_a_real_matrix_and_its_transpose_shares_the_values(k):
    matrix = conduction(k)
    transpose = matrix.T
    count, _ = csgraph.connected_components(matrix)
    matrix.data *= count + 1
    return transpose @ k, linalg.splu(matrix).perm_c


@case(rod, graph=False, exact=False, native=False)
def a_write_to_the_indices_reaches_the_matrix(k):
    matrix = conduction(k)
    matrix.indices[0] = 4
    return matrix.toarray()


@case(lambda: (conduction(*rod()) @ conduction(*rod()),), graph=False, exact=False, native=False)
def a_solve_sorts_the_callers_matrix(matrix):
    return linalg.spsolve(matrix, np.ones(6)), matrix.indices.copy()
