"""A library's object and the arrays that it holds never drift apart unnoticed."""

import types

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
import scipy.spatial
import scipy.stats
from scipy.interpolate import CubicSpline, RegularGridInterpolator
from scipy.spatial.transform import Rotation

import tracer
from tests.tracer.oracle import noise, ramp, refusal, same_as_numpy, scenario

GRID = ramp(6)
V = (noise(6),)


def diagonal(values):
    return scipy.sparse.csr_array((values, np.arange(6), np.arange(7)))


def new_data(model, x):
    model.matrix.data[:] = x
    return model.matrix @ x  # here


def new_values(model, x):
    turned = model.matrix.T
    model.values += x
    return turned @ x  # here


def made_inside(_, x):
    matrix = diagonal(values := np.ones(6))
    values *= x
    return matrix @ x  # here


def in_a_later_step(_, x):
    table = RegularGridInterpolator((GRID,), x)
    for _ in range(3):
        x[:] = table(GRID * 0.5 + 0.5)  # here


def changed_by_the_object(_, x):
    matrix = diagonal(values := x + 1)
    matrix *= 2
    return values.sum()  # here


@pytest.mark.parametrize(
    "function", [new_data, new_values, made_inside, in_a_later_step, changed_by_the_object]
)
def test_a_write_that_the_other_would_miss_is_refused(function):
    values = np.ones(6)
    refusal(function, types.SimpleNamespace(values=values, matrix=diagonal(values)), noise(6))


@same_as_numpy(V)
def test_an_object_may_be_made_again_or_hold_a_copy(x):
    spline, points = CubicSpline(GRID, x), x.reshape(3, 2)
    for _ in range(3):
        x[:] = RegularGridInterpolator((GRID,), x)(GRID * 0.5 + 0.5)
        points += scipy.spatial.cKDTree(points).query(points, 2)[0]
    return spline(2.5)


@same_as_numpy(V)
def test_an_operator_in_place_may_decline(x):
    matrix = diagonal(x.copy())
    matrix += matrix
    return matrix @ x


@same_as_numpy((scipy.sparse.lil_array((3, 3)), noise(1)))
def test_an_attribute_follows_a_change_of_the_object(matrix, x):
    before = matrix.nnz
    matrix[0, 1] = x[0]
    return before, matrix.nnz, np.zeros(matrix.shape)


@same_as_numpy(V)
def test_a_sparse_factorisation_solves(x):
    return scipy.sparse.linalg.splu(diagonal(x).tocsc()).solve(GRID)


@same_as_numpy(V)
def test_an_object_with_state_keeps_it_between_its_calls(x):
    points, total = scipy.stats.qmc.Halton(2, scramble=False), 0
    points.fast_forward(1)
    for weight in x:
        total = total + weight * points.random(1)
    return total, points.num_generated


@same_as_numpy(V, (-V[0],))
def test_an_object_may_come_out_of_a_branch(x):
    still = Rotation.from_rotvec(x[3:] * 0)
    turn = Rotation.from_rotvec(x[:3]) if x[0] > 0 else still
    return turn.apply(x[3:]), turn is still


@same_as_numpy(V, rolled=False)
def test_a_loop_that_carries_an_object_is_unrolled(x):
    turn = Rotation.identity()
    for step in x.reshape(2, 3):
        turn = turn * Rotation.from_rotvec(step)
    return turn.as_matrix()


@same_as_numpy(V)
def test_the_result_of_a_test_unpacks(x):
    statistic, chance = result = scipy.stats.ttest_ind(x[:3], x[3:])
    return statistic, chance, result.df


@scenario
def test_another_shape_or_dtype_of_sparse_matrix_compiles_again():
    kinds = [(6, float), (4, float), (4, complex)]
    matrices = [scipy.sparse.eye_array(n, 6, dtype=dtype, format="csr") for n, dtype in kinds]
    return lambda matrix, x: matrix @ x, [(matrix, *V) for matrix in matrices]


def test_a_change_through_a_view_is_not_left_out_of_a_derivative():
    def f(x):
        matrix = diagonal(np.ones(6))
        turned = matrix.T
        turned *= x[0]
        return (matrix @ GRID).sum() + x[1]

    with pytest.raises(tracer.Error, match="cannot differentiate"):
        tracer.grad(f)(*V)
