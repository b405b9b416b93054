"""Model-predictive pushing: from an observation and a goal to the next plan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from mrogwm_core.control import kinematics
from mrogwm_core.control.admission import admit
from mrogwm_core.control.goals import Goal
from mrogwm_core.control.paths import TimedPath, follow
from mrogwm_core.control.rules import Rules
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.dynamics.model import History, Rollouts, WorldModel
from mrogwm_core.dynamics.weights import Network
from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Point, Points
from mrogwm_core.planning.approach import Errand
from mrogwm_core.planning.costs import Cost, Costs
from mrogwm_core.planning.deadline import Deadline
from mrogwm_core.planning.icem import Optimiser
from mrogwm_core.planning.keypoints import KEYPOINTS, Keypoints, walk
from mrogwm_core.planning.layout import Table
from mrogwm_core.planning.observer import Observation
from mrogwm_core.planning.own_costs import Checked, cost_name, load_cost
from mrogwm_core.planning.proposals import surface_proposals
from mrogwm_core.planning.pushing import Pushing
from mrogwm_core.planning.settings import PlannerSettings
from mrogwm_core.scene.model import Scene
from mrogwm_core.timing import (
    CONTROL_PERIOD_S,
    HORIZON,
    MODEL_STEP_S,
    PLAN_LATENCY_S,
    TOOL_SPEED_M_S,
)

_STEP_TIMES_S = MODEL_STEP_S * np.arange(2, HORIZON + 2)  # after the observation
_DISTANCES_M = TOOL_SPEED_M_S * (_STEP_TIMES_S - PLAN_LATENCY_S)
_CEILING_M = 0.35  # above the floor
_STRETCH_M = 0.003  # short of a straight arm


@dataclass(frozen=True)
class Plan:
    keypoints: Float[np.ndarray, "keypoints 3"]
    path: TimedPath
    T_base_objects: dict[str, Float[np.ndarray, "points-1 4 4"]]  # at the path's later times
    cost_shares: dict[str, float]
    pushed: str | None  # the object that it is about; none if the tool keeps still


@dataclass(frozen=True)
class _Start:
    """The world one model step on, where a new plan first makes a difference."""

    T_base_history: History
    p_base_tips: Points  # at the history's times
    p_base_join: Point  # where the running plan will be when the new one takes effect


class Planner:
    def __init__(
        self,
        network: Network,
        scene: Scene,
        workspace: Workspace = Workspace(),
        settings: PlannerSettings = PlannerSettings(),
        seed: int = 0,
        rules: Rules = Rules(),
        costs: Sequence[Cost] = (),
    ) -> None:
        """`costs` are terms of your own, besides those that the settings name."""
        require(scene.objects, "The scene has no objects.")
        self.names = list(scene.objects)
        self._scene, self._rules, self._patience_s = scene, rules, settings.patience_s
        self._own_costs = [Checked(term) for term in (*map(load_cost, settings.costs), *costs)]
        self._rng = np.random.default_rng(seed)
        self._workspace = workspace.usable(scene.table_top_m, scene.tool)
        self._table = Table(scene, self._workspace, rules)
        self._model = WorldModel(network, scene)
        self._optimiser = Optimiser(settings.search(), self._clip, self._rng)
        self.deadline = Deadline()
        self._task: Pushing | None = None
        self._path: TimedPath | None = None

    def forget(self) -> None:
        """The arm is not following the last plan any more."""
        self._task = self._path = None
        self._optimiser.forget()

    def plan(self, seen: Observation, goal: Goal, budget_s: float = np.inf) -> Plan:
        """The best that can be found within `budget_s`. Raises GaveUp once all has been tried."""
        self.deadline.start(budget_s)
        if self._task is None or self._task.goal != goal:
            self._task = self._begin(seen, goal)
        start = self._look_ahead(seen)
        if self._path:
            travelled_m = TOOL_SPEED_M_S * (seen.time_s - self._path.stamp_s)
            self._optimiser.advance(self._path.p_base_tips[0], travelled_m)
        keypoints = np.tile(start.p_base_join, (1, KEYPOINTS, 1))
        with self.deadline.timing(1):
            rollout = self._roll_out(start, keypoints)
        terms, errand = self._task.brief(seen.time_s, rollout)
        terms += self._own_costs
        if errand:
            keypoints = self._search(start, terms, errand, keypoints)[None]
            rollout = self._roll_out(start, keypoints)
        else:
            self._optimiser.forget()
        times_s = seen.time_s + np.array([PLAN_LATENCY_S, *_STEP_TIMES_S])
        tips = np.vstack([start.p_base_join, rollout.p_base_tips[0, 1:]])
        self._path = TimedPath(seen.time_s, times_s, tips)
        shares: dict[str, float] = {}
        for term in terms:
            shares[cost_name(term)] = shares.get(cost_name(term), 0.0) + float(term(rollout)[0])
        futures = dict(zip(self.names, rollout.T_base_objects[0, 1:].swapaxes(0, 1), strict=True))
        return Plan(keypoints[0], self._path, futures, shares, errand.aim.name if errand else None)

    def _begin(self, seen: Observation, goal: Goal) -> Pushing:
        self.forget()
        poses = dict(zip(self.names, seen.T_base_history[-1], strict=True))
        admit(goal, self._scene, poses, self._workspace, self._rules)
        R_base_tool = seen.T_base_tool[:3, :3]
        self._model.turn_tool(R_base_tool)
        return Pushing(goal, self._table, R_base_tool, self._patience_s, self._rng)

    def _search(
        self, start: _Start, terms: list[Cost], errand: Errand, still: Keypoints
    ) -> Float[np.ndarray, "keypoints 3"]:
        def score(keypoints: Keypoints) -> Costs:
            with self.deadline.timing(len(keypoints)):
                rollouts = self._roll_out(start, keypoints)
                return np.sum([term(rollouts) for term in terms], axis=0)

        def propose(count: int) -> Keypoints:
            return surface_proposals(errand, start.p_base_join, count, self._rng)

        return self._optimiser.solve(score, still, propose, self.deadline.affordable)

    def _look_ahead(self, seen: Observation) -> _Start:
        targets = [seen.p_base_target]
        for tick in range(round(PLAN_LATENCY_S / CONTROL_PERIOD_S)):
            now_s = seen.time_s + tick * CONTROL_PERIOD_S
            targets.append(
                follow(targets[-1], self._path, now_s, self._workspace)
                if self._path
                else targets[-1]
            )
        tip = targets[round(MODEL_STEP_S / CONTROL_PERIOD_S)]
        tips = np.array([*seen.p_base_earlier_tips, seen.T_base_tool[:3, 3], tip])
        step = self._model.rollout(seen.T_base_history, tips[None, -2:], tips[:-2])
        history = np.concatenate([seen.T_base_history[1:], step.T_base_objects[0, 1:]])
        return _Start(history, tips[1:], targets[-1])

    def _roll_out(self, start: _Start, keypoints: Keypoints) -> Rollouts:
        tips = np.insert(
            walk(start.p_base_join, keypoints, _DISTANCES_M), 0, start.p_base_tips[-1], axis=1
        )
        return self._model.rollout(start.T_base_history, tips, start.p_base_tips[:-1])

    def _clip(self, keypoints: Keypoints) -> Keypoints:
        """Into the workspace, and into what the arm reaches at each height."""
        keypoints = np.minimum(keypoints, (np.inf, np.inf, self._workspace.min_m[2] + _CEILING_M))
        keypoints = self._workspace.clip(keypoints)
        reach_m = kinematics.reach_m(keypoints[..., 2:], self._scene.tool.hand_to_tip_m)
        radii_m = np.linalg.norm(keypoints[..., :2], axis=-1, keepdims=True)
        keypoints[..., :2] *= np.minimum((reach_m - _STRETCH_M) / (radii_m + 1e-9), 1)
        return keypoints
