"""Vector algebra on tuples, for compiled loops that must not allocate."""

import math

import numpy as np
from numba import njit

from mrogwm_core.geometry.poses import Pose

Vec = tuple[float, float, float]

# Without Numba's runtime there is no reference counting, which would cost more than the sums.
_OPTIONS = {"cache": True, "fastmath": True, "nogil": True, "error_model": "numpy", "_nrt": False}
compiled = njit(**_OPTIONS)
inlined = njit(**_OPTIONS, forceinline=True)  # a call copies every array's descriptor


@inlined
def vec(row: np.ndarray, at: int) -> Vec:
    return np.float64(row[at]), np.float64(row[at + 1]), np.float64(row[at + 2])


@inlined
def put(row: np.ndarray, at: int, v: Vec, factor: float) -> int:
    """Returns the next free place."""
    row[at], row[at + 1], row[at + 2] = scale(v, factor)
    return at + 3


@inlined
def add(a: Vec, b: Vec) -> Vec:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def sub(a: Vec, b: Vec) -> Vec:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def scale(a: Vec, factor: float) -> Vec:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def dot(a: Vec, b: Vec) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def norm(a: Vec) -> float:
    return math.sqrt(dot(a, a))


@inlined
def cross(a: Vec, b: Vec) -> Vec:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def column(T_a_b: Pose, j: int) -> Vec:
    return np.float64(T_a_b[0, j]), np.float64(T_a_b[1, j]), np.float64(T_a_b[2, j])


@inlined
def rotate(T_a_b: Pose, v_b: Vec) -> Vec:
    return dot(vec(T_a_b[0], 0), v_b), dot(vec(T_a_b[1], 0), v_b), dot(vec(T_a_b[2], 0), v_b)


@inlined
def rotate_back(T_a_b: Pose, v_a: Vec) -> Vec:
    return dot(column(T_a_b, 0), v_a), dot(column(T_a_b, 1), v_a), dot(column(T_a_b, 2), v_a)


@inlined
def place(T_a_b: Pose, p_b: Vec) -> Vec:
    return add(rotate(T_a_b, p_b), column(T_a_b, 3))


@inlined
def place_back(T_a_b: Pose, p_a: Vec) -> Vec:
    return rotate_back(T_a_b, sub(p_a, column(T_a_b, 3)))


@inlined
def motion(T_a_before: Pose, T_a_after: Pose, pivot_b: Vec) -> tuple[Vec, Vec]:
    """The pivot's shift [m] and the rotation vector [rad], both in frame a."""
    sine, cosine = (0.0, 0.0, 0.0), -0.5
    for j in range(3):
        before, after = column(T_a_before, j), column(T_a_after, j)
        sine = add(sine, scale(cross(before, after), 0.5))
        cosine += 0.5 * dot(before, after)
    size = norm(sine)
    turn = scale(sine, math.atan2(size, cosine) / size) if size > 1e-6 else sine
    return sub(place(T_a_after, pivot_b), place(T_a_before, pivot_b)), turn


@inlined
def move(T_a_b: Pose, pivot_b: Vec, shift_a: Vec, turn_a: Vec) -> None:
    """The inverse of `motion`, in place."""
    pivot_a = add(place(T_a_b, pivot_b), shift_a)
    angle = norm(turn_a) + 1e-12
    axis, sine, cosine = scale(turn_a, 1 / angle), math.sin(angle), math.cos(angle)
    for j in range(3):
        across = cross(axis, column(T_a_b, j))
        change = add(scale(across, sine), scale(cross(axis, across), 1 - cosine))
        T_a_b[0, j], T_a_b[1, j], T_a_b[2, j] = add(column(T_a_b, j), change)
    T_a_b[0, 3], T_a_b[1, 3], T_a_b[2, 3] = sub(pivot_a, rotate(T_a_b, pivot_b))
