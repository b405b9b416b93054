"""Get behind the object and push, with no world model: the yardstick for what the model buys."""

import numpy as np

from mrogwm_core.control.goals import Aim, Goal
from mrogwm_core.control.paths import TimedPath
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.geometry.outlines import DIRECTIONS, bearing, heading, wrapped
from mrogwm_core.geometry.poses import Point, Pose, make_pose
from mrogwm_core.planning.footprint import Footprint
from mrogwm_core.planning.observer import Observation
from mrogwm_core.planning.planner import Plan
from mrogwm_core.scene.model import Scene
from mrogwm_core.timing import PLAN_LATENCY_S, REPLAN_PERIOD_S, TOOL_SPEED_M_S

_BEHIND_RAD, _ORBIT_RAD, _BERTH_M = 0.6, 0.7, 0.015
_LOOK_M = 2 * TOOL_SPEED_M_S * REPLAN_PERIOD_S


class GetBehindAndPush:
    """It has the planner's outlines and latency, takes objects in turn, and ignores yaw."""

    def __init__(self, scene: Scene, workspace: Workspace) -> None:
        self.names, self._scene = list(scene.objects), scene
        self._workspace = workspace.usable(scene.table_top_m, scene.tool)
        self._aim: Aim | None = None
        self._path: TimedPath | None = None

    def plan(self, seen: Observation, goal: Goal, budget_s: float) -> Plan:
        due_s, poses = (
            seen.time_s + PLAN_LATENCY_S,
            dict(zip(self.names, seen.T_base_history[-1], strict=True)),
        )
        start = end = self._path.at(due_s) if self._path else seen.p_base_target
        left = [
            aim
            for aim in goal.aims
            if np.linalg.norm(aim.way_m(poses[aim.name])) > 0.7 * aim.tolerance_m
        ]
        if self._aim not in left:
            self._aim = min(
                left,
                key=lambda a: float(np.linalg.norm(poses[a.name][:3, 3] - start)),
                default=None,
            )
        if self._aim:
            end = self._next_point(self._aim, poses[self._aim.name], seen, start)
        spent_s = max(float(np.linalg.norm(end - start)) / TOOL_SPEED_M_S, 0.01)
        self._path = TimedPath(seen.time_s, due_s + np.array([0, spent_s]), np.array([start, end]))
        return Plan(end[None], self._path, {}, {}, self._aim.name if self._aim else None)

    def _next_point(self, aim: Aim, T_base_object: Pose, seen: Observation, tip: Point) -> Point:
        low = make_pose(seen.T_base_tool[:3, :3], np.array(self._workspace.min_m))
        surface = self._scene.objects[aim.name].surface()[0]
        footprint = Footprint(surface, T_base_object, self._scene.tool, low)
        centre, way_m = footprint.xy_base, aim.way_m(T_base_object)

        def radius_m(angle: float) -> float:
            facing = np.maximum(DIRECTIONS @ heading(np.array(angle)), 1e-6)
            return float(((footprint.barred - DIRECTIONS @ centre) / facing).min())

        here, behind = float(bearing(tip[:2] - centre)), float(bearing(-way_m))
        askew = float(wrapped(np.array(behind - here)))
        if abs(askew) < _BEHIND_RAD:
            # Steering past the line through the centre turns the push back onto the goal.
            back = behind + askew
            xy = centre + radius_m(back) * heading(np.array(back))
            xy += way_m * min(1, _LOOK_M / float(np.linalg.norm(way_m)))
        else:
            far = np.linalg.norm(tip[:2] - centre) > radius_m(here) + 3 * _BERTH_M
            angle = here + np.clip(askew, -_ORBIT_RAD * (1 + far), _ORBIT_RAD * (1 + far))
            xy = centre + (radius_m(angle) + _BERTH_M) * heading(angle)
        return self._workspace.clip(np.append(xy, footprint.floor_m + 0.003))
