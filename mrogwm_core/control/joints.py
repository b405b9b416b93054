"""Targets of the tool as joint angles, in steps that a Panda and an FR3 can both take."""

import numpy as np

from mrogwm_core.control import kinematics
from mrogwm_core.control.kinematics import Joints
from mrogwm_core.control.paths import eased
from mrogwm_core.geometry.poses import Pose, displacement

# A controller that is given this long to come to rest at each target smooths their steps.
ARRIVAL_S = 0.2
_STEP_RAD = 0.022  # of all joints together, in a period. Only a nearly straight arm needs more
_JUMP_M = 0.003  # more than any step of a path


class JointFollower:
    def __init__(self, hand_to_tip_m: float) -> None:
        self._hand_to_tip_m = hand_to_tip_m
        self._last: tuple[Pose, Joints] | None = None
        self._step_rad = np.zeros(7)

    def rest(self) -> None:
        """No target was sent, so the arm may be anywhere by the next."""
        self._last = None

    def follow(self, T_base_target: Pose, q_measured_rad: Joints) -> Joints:
        """A first target, or one that jumps, is the measured pose, so it needs no solving."""
        q_rad, step_rad = q_measured_rad, np.zeros(7)
        if self._last and displacement(self._last[0], T_base_target)[0] < _JUMP_M:
            q_rad = self._last[1]
            T_base_sent = kinematics.forward(q_rad, self._hand_to_tip_m)[0]
            if displacement(T_base_sent, T_base_target)[0] > 1e-4:
                # The elbow stays where the user left it, since nothing guards it.
                wanted_rad = (
                    kinematics.inverse(T_base_target, q_rad, self._hand_to_tip_m, 2, q_rad) - q_rad
                )
                wanted_rad *= _STEP_RAD / max(_STEP_RAD, float(np.linalg.norm(wanted_rad)))
                step_rad = eased(wanted_rad, self._step_rad, _STEP_RAD)
        self._last, self._step_rad = (T_base_target, q_rad + step_rad), step_rad
        return self._last[1]
