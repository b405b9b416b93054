"""Forward and inverse kinematics of the Panda and FR3, which share their geometry."""

import numpy as np
from jaxtyping import Float
from numba import njit

from mrogwm_core.geometry.poses import Points, Pose

Joints = Float[np.ndarray, "7"]

# Per joint: the origin's x, y, z [m] and roll [rad], applied before the turn about z.
_ORIGINS = np.array(
    [
        [0.0, 0.0, 0.333, 0.0],
        [0.0, 0.0, 0.0, -np.pi / 2],
        [0.0, -0.316, 0.0, np.pi / 2],
        [0.0825, 0.0, 0.0, np.pi / 2],
        [-0.0825, 0.384, 0.0, -np.pi / 2],
        [0.0, 0.0, 0.0, np.pi / 2],
        [0.088, 0.0, 0.0, np.pi / 2],
    ]
)
_FLANGE_M = 0.107
_SHOULDER_M, _WRIST_OFFSET_M = _ORIGINS[0, 2], _ORIGINS[6, 0]
_UPPER_ARM_M, _FOREARM_M = np.hypot(_ORIGINS[2, 1], _ORIGINS[3, 0]), np.hypot(*_ORIGINS[4, :2])
# The ranges that both robots allow.
LOWER_RAD = np.array([-2.7437, -1.7628, -2.8973, -3.0421, -2.8065, 0.5445, -2.8973])
UPPER_RAD = np.array([2.7437, 1.7628, 2.8973, -0.1518, 2.8065, 3.7525, 2.8973])
REST_RAD = np.array([0.0, np.pi / 8, 0.0, -5 * np.pi / 8, 0.0, 3 * np.pi / 4, np.pi / 4])
R_BASE_TOOL_DOWN = np.diag([1.0, -1.0, -1.0])


@njit(cache=True)
def _link(x: float, y: float, z: float, roll: float, turn: float) -> Pose:
    cr, sr, ct, st = np.cos(roll), np.sin(roll), np.cos(turn), np.sin(turn)
    entries = (
        ct,
        -st,
        0.0,
        x,
        cr * st,
        cr * ct,
        -sr,
        y,
        sr * st,
        sr * ct,
        cr,
        z,
        0.0,
        0.0,
        0.0,
        1.0,
    )
    return np.array(entries).reshape(4, 4)


@njit(cache=True)
def forward(q_rad: Joints, hand_to_tip_m: float) -> tuple[Pose, Float[np.ndarray, "6 7"]]:
    """T_base_tool, and the Jacobian of the tip's linear and angular velocity."""
    T_base_link = np.eye(4)
    jacobian = np.empty((6, 7))
    for j in range(7):
        x, y, z, roll = _ORIGINS[j]
        T_base_link = T_base_link @ _link(x, y, z, roll, q_rad[j])
        for i in range(3):
            jacobian[i, j], jacobian[3 + i, j] = T_base_link[i, 3], T_base_link[i, 2]
    T_base_tool = T_base_link @ _link(0.0, 0.0, _FLANGE_M + hand_to_tip_m, 0.0, -np.pi / 4)
    for j in range(7):
        x, y, z, ax, ay, az = jacobian[:, j]
        x, y, z = T_base_tool[0, 3] - x, T_base_tool[1, 3] - y, T_base_tool[2, 3] - z
        jacobian[0, j], jacobian[1, j] = ay * z - az * y, az * x - ax * z
        jacobian[2, j] = ax * y - ay * x
    return T_base_tool, jacobian


def inverse(
    T_base_goal: Pose,
    q_start_rad: Joints,
    hand_to_tip_m: float,
    steps: int = 2,
    q_rest_rad: Joints = REST_RAD,
) -> Joints:
    """Damped least squares from `q_start_rad`, with the elbow drawn to `q_rest_rad`."""
    q_rad = q_start_rad
    for _ in range(steps):
        T_base_tool, jacobian = forward(q_rad, hand_to_tip_m)
        R = T_base_goal[:3, :3] @ T_base_tool[:3, :3].T
        turn = 0.5 * np.array([R[2, 1] - R[1, 2], R[0, 2] - R[2, 0], R[1, 0] - R[0, 1]])
        error = np.concatenate([T_base_goal[:3, 3] - T_base_tool[:3, 3], turn])
        drift = 0.01 * (q_rest_rad - q_rad)
        damped = jacobian @ jacobian.T + 1e-5 * np.eye(6)
        step = drift + jacobian.T @ np.linalg.solve(damped, error - jacobian @ drift)
        q_rad = (q_rad + step * (0.2 / max(0.2, np.abs(step).max()))).clip(LOWER_RAD, UPPER_RAD)
    return q_rad


def reach_m(z_tip_m: Float[np.ndarray, "*batch"] | float, hand_to_tip_m: float) -> np.ndarray:
    """How far from the base's axis an upright tool's tip can get, at these heights."""
    rise_m = z_tip_m + hand_to_tip_m + _FLANGE_M - _SHOULDER_M
    return _WRIST_OFFSET_M + np.sqrt(np.maximum((_UPPER_ARM_M + _FOREARM_M) ** 2 - rise_m**2, 0))


def wrist_and_elbow(p_base_tips: Points, hand_to_tip_m: float) -> tuple[Points, Points]:
    """The forearm's ends, for an upright tool and an arm that stays in one vertical plane."""
    radius_m = np.linalg.norm(p_base_tips[..., :2], axis=-1, keepdims=True) + 1e-9
    outward = p_base_tips * (1, 1, 0) / radius_m
    out_m = radius_m - _WRIST_OFFSET_M
    up_m = p_base_tips[..., 2:] + hand_to_tip_m + _FLANGE_M - _SHOULDER_M
    span_m = np.hypot(out_m, up_m)
    cosine = (_UPPER_ARM_M**2 + span_m**2 - _FOREARM_M**2) / (2 * _UPPER_ARM_M * span_m)
    lift_rad = np.arctan2(up_m, out_m) + np.arccos(cosine.clip(-1, 1))
    up, shoulder = np.array([0, 0, 1.0]), np.array([0, 0, _SHOULDER_M])
    elbow = _UPPER_ARM_M * (np.cos(lift_rad) * outward + np.sin(lift_rad) * up)
    return shoulder + out_m * outward + up_m * up, shoulder + elbow
