"""What each path of the tool would lead to, from one moment on."""

from dataclasses import dataclass

import numpy as np

from mrogwm_core.control import kinematics
from mrogwm_core.dynamics.model import History, Rollouts, WorldModel
from mrogwm_core.geometry.poses import Point, Points
from mrogwm_core.planning.keypoints import KEYPOINTS, Keypoints, walk
from mrogwm_core.planning.layout import Table
from mrogwm_core.timing import HORIZON, MODEL_STEP_S, PLAN_LATENCY_S, TOOL_SPEED_M_S

STEP_TIMES_S = MODEL_STEP_S * np.arange(2, HORIZON + 2)  # after the observation
_DISTANCES_M = TOOL_SPEED_M_S * (STEP_TIMES_S - PLAN_LATENCY_S)
_CEILING_M = 0.35  # above the floor
_STRETCH_M = 0.003  # short of a straight arm


@dataclass(frozen=True)
class Outlook:
    """From one model step after the observation, where a new plan first makes a difference."""

    model: WorldModel
    table: Table
    T_base_history: History
    p_base_tips: Points  # at the history's times
    p_base_join: Point  # where the running plan will be when the new one takes effect

    @property
    def still(self) -> Keypoints:
        return np.tile(self.p_base_join, (1, KEYPOINTS, 1))

    def roll_out(self, keypoints: Keypoints) -> Rollouts:
        tips = np.insert(
            walk(self.p_base_join, keypoints, _DISTANCES_M), 0, self.p_base_tips[-1], axis=1
        )
        return self.model.rollout(self.T_base_history, tips, self.p_base_tips[:-1])

    def clip(self, keypoints: Keypoints) -> Keypoints:
        """Into the workspace, and into what the arm reaches at each height."""
        workspace = self.table.workspace
        keypoints = np.minimum(keypoints, (np.inf, np.inf, workspace.min_m[2] + _CEILING_M))
        keypoints = workspace.clip(keypoints)
        reach_m = kinematics.reach_m(keypoints[..., 2:], self.table.tool.hand_to_tip_m)
        radii_m = np.linalg.norm(keypoints[..., :2], axis=-1, keepdims=True)
        keypoints[..., :2] *= np.minimum((reach_m - _STRETCH_M) / (radii_m + 1e-9), 1)
        return keypoints
