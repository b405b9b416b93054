"""The `push` task: what to score and what to try, to bring one object to a point."""

from typing import NamedTuple

import numpy as np

from mrogwm_core.control.goals import PushGoal
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.dynamics.model import Rollouts
from mrogwm_core.geometry.poses import make_pose
from mrogwm_core.planning import costs
from mrogwm_core.planning.detours import Detours
from mrogwm_core.planning.footprint import Footprint
from mrogwm_core.planning.keypoints import Keypoints
from mrogwm_core.planning.proposals import surface_proposals
from mrogwm_core.scene.model import Scene

_SETTLING_STEPS = 8


class Brief(NamedTuple):
    terms: list[costs.Cost]
    proposals: Keypoints | None  # None if the tool should keep still


class Pushing:
    def __init__(
        self,
        goal: PushGoal,
        scene: Scene,
        R_base_tool: np.ndarray,
        workspace: Workspace,
        rng: np.random.Generator,
    ) -> None:
        goal.check(scene.objects, workspace)
        self.goal, self._workspace, self._rng = goal, workspace, rng
        self._index, self._tool = list(scene.objects).index(goal.name), scene.tool
        self._surface = scene.objects[goal.name].surface()[0]
        self._T_base_tool = make_pose(R_base_tool, np.array(workspace.min_m))
        self._detours = Detours(goal, workspace, rng)
        self._arrivals = 0  # replans in a row at which keeping still would do

    def brief(self, now_s: float, if_still: Rollouts, proposals: int) -> Brief:
        """`if_still` is what happens if the tool stops."""
        index, workspace = self._index, self._workspace
        T_base_object = if_still.T_base_objects[0, 0, index]
        p_base_tip = if_still.p_base_tips[0, -1]
        footprint = Footprint(self._surface, T_base_object, self._tool, self._T_base_tool)
        arrived = self._has_arrived(if_still)
        aim = (
            self.goal if arrived else self._detours.aim(now_s, T_base_object[:2, 3], p_base_tip[:2])
        )
        terms: list[costs.Cost] = [
            costs.GoalDistance(aim, index),
            costs.GetBehind(aim, index, footprint, workspace),
            costs.Straying(workspace, index),
            costs.Toppling() if aim == self.goal else costs.Toppling(weight=0.0),
            costs.Squeezing(),
            costs.Travel(),
        ]
        if arrived:
            return Brief(terms, None)
        way = aim.xy_base - T_base_object[:2, 3]
        return Brief(
            terms,
            surface_proposals(footprint, way, p_base_tip, workspace.min_m[2], proposals, self._rng),
        )

    def _has_arrived(self, if_still: Rollouts) -> bool:
        """Well inside the tolerance, or anywhere inside it after a few tries to do better."""
        distances_m = self.goal.distance_m(
            if_still.T_base_objects[0, 1:_SETTLING_STEPS, self._index]
        )
        share = distances_m.max() / self.goal.tolerance_m
        self._arrivals = self._arrivals + 1 if share < 1 else 0
        return bool(share < 0.7 or self._arrivals > 2)
