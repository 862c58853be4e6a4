"""Factorisations, iterative solvers and sparse products."""

import math

import numpy as np
from numpy import dot, zeros
from numpy.linalg import norm

from ._inputs import seeded


def random_spd(rng, n):
    B = rng.normal(size=(n, n))
    return B @ B.T + n * np.eye(n)


def random_csr(rng, rows, cols, nnz):
    flat = np.sort(rng.choice(rows * cols, nnz, replace=False))
    indptr = np.searchsorted(flat // cols, np.arange(rows + 1))
    return rng.normal(size=nnz), (flat % cols).astype(np.int32), indptr.astype(np.int32)


def lu_solve(A, b):
    """Factor A in place with partial pivoting, then solve A x = b."""
    n = len(A)
    assert A.shape == (n, n), "matrix must be square"
    perm = np.arange(n)
    for k in range(n - 1):
        p = k + np.argmax(np.abs(A[k:, k]))
        if abs(A[p, k]) < 1e-12:
            raise ValueError("matrix is singular")
        if p != k:
            A[[k, p]] = A[[p, k]]
            perm[k], perm[p] = perm[p], perm[k]
        for i in range(k + 1, n):
            A[i, k] /= A[k, k]
            A[i, k + 1 :] -= A[i, k] * A[k, k + 1 :]

    x = b[perm]
    for i in range(1, n):
        x[i] -= dot(A[i, :i], x[:i])
    for i in reversed(range(n)):
        x[i] = (x[i] - dot(A[i, i + 1 :], x[i + 1 :])) / A[i, i]
    return x, perm


def case_lu_solve():
    """LU by loops, with row swaps chosen from the data, overwriting its argument."""

    def make(rng, n=7):
        return rng.permutation(rng.normal(size=(n, n)) + 5 * np.eye(n)), rng.normal(size=n)

    return lu_solve, seeded(make, n=4)


def cholesky(A):
    n = A.shape[0]
    L = zeros((n, n))
    for i in range(n):
        for j in range(i + 1):
            s = sum(L[i][k] * L[j][k] for k in range(j))
            if i == j:
                if A[i, i] <= s:
                    raise np.linalg.LinAlgError("not positive definite")
                L[i, j] = math.sqrt(A[i, i] - s)
            else:
                L[i, j] = (A[i, j] - s) / L[j, j]
    return L


def case_cholesky():
    """Cholesky by a triangular loop nest and a generator sum."""
    return cholesky, seeded(lambda rng, n=8: (random_spd(rng, n),), n=3)


def householder_qr(A):
    m, n = A.shape
    Q = np.identity(m)
    R = A.astype(float)
    for k in range(min(m - 1, n)):
        v = R[k:, k].copy()
        v[0] += math.copysign(norm(v), v[0])
        length = norm(v)
        if length == 0:
            continue
        v /= length
        R[k:, k:] -= 2 * np.outer(v, v @ R[k:, k:])
        Q[:, k:] -= 2 * np.outer(Q[:, k:] @ v, v)
    return Q[:, :n], np.triu(R[:n])


def case_householder_qr():
    """Thin QR by reflections of shrinking blocks."""
    return householder_qr, seeded(lambda rng: (rng.normal(size=(8, 5)),))


def conjugate_gradient(A, b, x0=None, tol=1e-6, max_iter=200):
    x = np.zeros_like(b) if x0 is None else x0.copy()
    r = b - A.dot(x)
    p = r.copy()
    rs_old = r.dot(r)
    for it in range(max_iter):
        Ap = A.dot(p)
        alpha = rs_old / p.dot(Ap)
        x += alpha * p
        r -= alpha * Ap
        rs_new = r.dot(r)
        if np.sqrt(rs_new) < tol:
            return x, it + 1
        p = r + (rs_new / rs_old) * p
        rs_old = rs_new
    return x, max_iter


def case_conjugate_gradient():
    """Conjugate gradients, returning from inside the loop."""
    return conjugate_gradient, seeded(lambda rng: (random_spd(rng, 40), rng.normal(size=40)))


def jacobi_eigenvalues(A, tol=1e-7):
    A = np.array(A)
    n = len(A)
    while True:
        off = np.abs(np.triu(A, 1))
        p, q = np.unravel_index(off.argmax(), off.shape)
        if off[p, q] < tol:
            break
        theta = 0.5 * math.atan2(2 * A[p, q], A[q, q] - A[p, p])
        c, s = math.cos(theta), math.sin(theta)
        J = np.eye(n)
        J[p, p] = J[q, q] = c
        J[p, q] = s
        J[q, p] = -s
        A = J.T @ A @ J
    return np.sort(np.diag(A))[::-1]


def case_jacobi_eigenvalues():
    """Jacobi rotations in a `while True` loop."""
    return jacobi_eigenvalues, seeded(lambda rng: (random_spd(rng, 5),))


def csr_matvec(data, indices, indptr, x):
    n_rows = len(indptr) - 1
    y = np.empty(n_rows, dtype=data.dtype)
    for row in range(n_rows):
        start, end = indptr[row], indptr[row + 1]
        y[row] = np.dot(data[start:end], x[indices[start:end]])
    return y


def case_csr_matvec():
    """Sparse matrix times vector, through slices whose bounds are data."""

    def make(rng, nnz=45):
        return *random_csr(rng, 20, 15, nnz), rng.normal(size=15)

    return csr_matvec, seeded(make, nnz=12)


def csr_matmul(A, B, n_cols):
    """Gustavson's row-by-row product of two (data, indices, indptr) triples."""
    a_val, a_col, a_ptr = A
    b_val, b_col, b_ptr = B
    values, columns, pointers = [], [], [0]
    work = np.zeros(n_cols)
    touched = np.zeros(n_cols, dtype=bool)
    for i in range(a_ptr.size - 1):
        for jj in range(a_ptr[i], a_ptr[i + 1]):
            j = a_col[jj]
            for kk in range(b_ptr[j], b_ptr[j + 1]):
                work[b_col[kk]] += a_val[jj] * b_val[kk]
                touched[b_col[kk]] = True
        for k in np.flatnonzero(touched):
            columns.append(k)
            values.append(work[k])
        pointers.append(len(values))
        work.fill(0.0)
        touched[:] = False
    return np.array(values), np.array(columns), np.array(pointers)


def case_csr_matmul():
    """Sparse times sparse, with a result whose length depends on the data."""
    return csr_matmul, seeded(
        lambda rng: (random_csr(rng, 8, 10, 20), random_csr(rng, 10, 9, 22), 9)
    )
