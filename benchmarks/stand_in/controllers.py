"""The lab's two arm controllers: Cartesian impedance, and joint_trajectory_controller's rules."""

import mujoco
import numpy as np
from scipy.interpolate import CubicHermiteSpline
from trajectory_msgs.msg import JointTrajectory

JOINT_NAMES = [f"fr3_joint{i}" for i in range(1, 8)]
_STIFFNESS, _DAMPING = np.repeat([400.0, 30.0], 3), np.repeat([32.0, 1.5], 3)
_JOINT_STIFFNESS = np.array([170.0, 250, 170, 120, 60, 40, 15])
_JOINT_DAMPING = np.array([12.0, 16, 12, 8, 3, 2.5, 1.2])


class Impedance:
    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._model, self._data, self._rest_rad = model, data, data.qpos[:7].copy()
        self._jacobian, self._error = np.zeros((6, model.nv)), np.zeros(6)
        self.position, self.rotation = (
            data.site_xpos[0].copy(),
            data.site_xmat[0].reshape(3, 3).copy(),
        )

    def torques(self) -> np.ndarray:
        data, error = self._data, self._error
        mujoco.mj_jacSite(self._model, data, self._jacobian[:3], self._jacobian[3:], 0)
        jacobian, turn = self._jacobian[:, :7], self.rotation @ data.site_xmat[0].reshape(3, 3).T
        error[:3] = self.position - data.site_xpos[0]
        error[3:] = 0.5 * (turn - turn.T).flat[[7, 2, 3]]
        torques = (_STIFFNESS * error - _DAMPING * (jacobian @ data.qvel[:7])) @ jacobian
        torques[2] += 2 * (self._rest_rad[2] - data.qpos[2])  # keeps the elbow up
        return torques


class TrajectoryFollower:
    """As on Jazzy, with interpolate_from_desired_state."""

    def __init__(self, q_rad: np.ndarray) -> None:
        self._spline = CubicHermiteSpline([-1, 0], [q_rad] * 2, np.zeros((2, 7)))

    def take(self, now_s: float, message: JointTrajectory) -> bool:
        times_s = [p.time_from_start.sec + 1e-9 * p.time_from_start.nanosec for p in message.points]
        stamp_s = message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec
        times_s = [now_s, *((stamp_s or now_s) + np.array(times_s))]
        if (
            sorted(message.joint_names) != JOINT_NAMES
            or not message.points
            or (np.diff(times_s) <= 0).any()
            or any(message.points[-1].velocities)
        ):
            return False
        order, (q_rad, speeds) = np.argsort(message.joint_names), self.desired(now_s)
        positions = [q_rad, *(np.array(point.positions)[order] for point in message.points)]
        velocities = [speeds, *(np.array(point.velocities)[order] for point in message.points)]
        self._spline = CubicHermiteSpline(times_s, positions, velocities)
        return True

    def desired(self, now_s: float) -> tuple[np.ndarray, np.ndarray]:
        now_s = np.minimum(now_s, self._spline.x[-1])
        return self._spline(now_s), self._spline(now_s, 1)

    def torques(self, data: mujoco.MjData) -> np.ndarray:
        q_rad, speeds = self.desired(data.time)
        return _JOINT_STIFFNESS * (q_rad - data.qpos[:7]) + _JOINT_DAMPING * (
            speeds - data.qvel[:7]
        )
