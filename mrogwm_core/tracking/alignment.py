"""Aligns a body with measured points, by robust Gauss-Newton on their gaps from its surface."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from mrogwm_core.dynamics.bodies import Bodies
from mrogwm_core.dynamics.contacts import smooth_gap
from mrogwm_core.geometry.poses import Pose
from mrogwm_core.geometry.vectors import (
    compiled,
    cross,
    dot,
    motion,
    move,
    norm,
    place,
    place_back,
    put,
    rotate,
    sub,
    vec,
)

Measured = Float[np.ndarray, "points 6"]  # each point, then the camera that saw it

_SCALES_M = (0.016, 0.01, 0.007, 0.005, 0.004, 0.004, 0.004)  # from wide to narrow
_INLIER_M = 0.005
# A point's error, and how many independent ones they are worth at most, as they share the model's.
_POINT_M, _INDEPENDENT = 0.002, 150
_PRIOR = np.diag([0.004**-2] * 3 + [0.06**-2] * 3)


class Alignment(NamedTuple):
    T_base_body: Pose
    inliers: float  # the share of the points that lie on the surface


def align(bodies: Bodies, body: int, measured: Measured, T_base_prior: Pose) -> Alignment:
    """The prior also holds whatever the points leave open, such as the turn of a can."""
    T_base_body, centroid = T_base_prior.copy(), tuple(bodies.centroids[body].tolist())
    weight = min(_INDEPENDENT / len(measured), 1) / _POINT_M**2
    sums = np.empty((7, 7))
    row = np.empty(7)
    for scale_m in _SCALES_M:
        inliers = _sum_products(bodies, body, T_base_body, measured, scale_m, row, sums)
        strayed = np.concatenate(motion(T_base_prior, T_base_body, centroid))
        step = np.linalg.solve(
            weight * sums[:6, :6] + _PRIOR, weight * sums[:6, 6] - _PRIOR @ strayed
        )
        move(T_base_body, centroid, tuple(step[:3]), tuple(step[3:]))
    return Alignment(T_base_body, inliers / len(measured))


@compiled
def _sum_products(
    bodies: Bodies,
    body: int,
    T_base_body: Pose,
    measured: Measured,
    scale_m: float,
    row: np.ndarray,
    sums: np.ndarray,
) -> int:
    """sums = Σ w·row·rowᵀ. A row is how fast a shift and a turn close a gap, then the gap."""
    sums[:] = 0.0
    centroid, inliers = place(T_base_body, vec(bodies.centroids[body], 0)), 0
    for point in measured:
        p_base = vec(point, 0)
        gap_m, outward = smooth_gap(bodies, body, place_back(T_base_body, p_base))
        outward, to_eye = rotate(T_base_body, outward), sub(vec(point, 3), p_base)
        inliers += abs(gap_m) < _INLIER_M
        if dot(outward, to_eye) < -0.2 * norm(to_eye):  # a camera cannot have seen that face
            continue
        put(row, put(row, 0, outward, 1.0), cross(sub(p_base, centroid), outward), 1.0)
        row[6] = gap_m
        weight = 1 / (1 + (gap_m / scale_m) ** 2) ** 2
        for i in range(7):
            for j in range(7):
                sums[i, j] += weight * row[i] * row[j]
    return inliers
