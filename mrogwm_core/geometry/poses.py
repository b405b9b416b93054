"""Rigid poses as 4 x 4 matrices. T_a_b maps points of frame b into frame a, in metres."""

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from mrogwm_core.errors import require

Pose = Float[np.ndarray, "4 4"]
Poses = Float[np.ndarray, "*batch 4 4"]
Point = Float[np.ndarray, "3"]
Points = Float[np.ndarray, "*batch 3"]


def make_pose(R_a_b: Float[np.ndarray, "*batch 3 3"], p_a_b: Points) -> Poses:
    T_a_b = np.zeros((*np.broadcast_shapes(R_a_b.shape[:-2], p_a_b.shape[:-1]), 4, 4))
    T_a_b[..., :3, :3] = R_a_b
    T_a_b[..., :3, 3] = p_a_b
    T_a_b[..., 3, 3] = 1.0
    return T_a_b


def pose_from_xyzw(p_a_b: Point, q_a_b_xyzw: Float[np.ndarray, "4"]) -> Pose:
    """Refuses what is not a pose, since these come from outside."""
    require(np.all(np.abs(p_a_b) < 1e3), f"the position {p_a_b} is not finite metres")
    require(
        np.all(np.abs(q_a_b_xyzw) < 2) and abs(np.linalg.norm(q_a_b_xyzw) - 1) < 0.01,
        f"the quaternion {q_a_b_xyzw} is not of unit length",
    )
    return make_pose(Rotation.from_quat(q_a_b_xyzw).as_matrix(), p_a_b)


def xyzw(T_a_b: Poses) -> Float[np.ndarray, "*batch 4"]:
    return Rotation.from_matrix(T_a_b[..., :3, :3]).as_quat()


def yaw_pose(yaw_rad: float, p_a_b: Point) -> Pose:
    return make_pose(Rotation.from_rotvec([0.0, 0.0, yaw_rad]).as_matrix(), p_a_b)


def invert(T_a_b: Poses) -> Poses:
    R_b_a = np.swapaxes(T_a_b[..., :3, :3], -1, -2)
    return make_pose(R_b_a, -(R_b_a @ T_a_b[..., :3, 3:])[..., 0])


def transform(T_a_b: Pose, p_b: Points) -> Points:
    return p_b @ T_a_b[:3, :3].T + T_a_b[:3, 3]


def displacement(
    T_a_before: Poses, T_a_after: Poses
) -> tuple[Float[np.ndarray, "*batch"], Float[np.ndarray, "*batch"]]:
    """How far the origin moved [m], and the angle turned [rad]."""
    distance_m = np.linalg.norm(T_a_after[..., :3, 3] - T_a_before[..., :3, 3], axis=-1)
    # ‖R₁ − R₂‖ = 2√2 sin(θ/2) keeps its precision at small angles, where arccos loses it.
    chord = np.linalg.norm(T_a_after[..., :3, :3] - T_a_before[..., :3, :3], axis=(-2, -1))
    return distance_m, 2 * np.arcsin(np.minimum(chord / np.sqrt(8), 1.0))
