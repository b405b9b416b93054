"""Model-predictive pushing: from an observation and a goal to the next plan."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from mrogwm_core.control.goals import PushGoal
from mrogwm_core.control.paths import TimedPath, follow
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.dynamics.model import History, Rollouts, WorldModel
from mrogwm_core.dynamics.weights import Network
from mrogwm_core.geometry.poses import Point, Points
from mrogwm_core.planning.costs import Costs
from mrogwm_core.planning.icem import optimise
from mrogwm_core.planning.keypoints import KEYPOINTS, Keypoints, shift, walk
from mrogwm_core.planning.observer import Observation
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
_CEILING_M = 0.3  # above the floor; higher up, the arm's reach is shorter


@dataclass(frozen=True)
class Plan:
    keypoints: Float[np.ndarray, "keypoints 3"]
    path: TimedPath
    T_base_objects: dict[str, Float[np.ndarray, "points-1 4 4"]]  # at the path's later times
    cost_shares: dict[str, float]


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
        workspace: Workspace,
        settings: PlannerSettings,
        seed: int,
    ) -> None:
        self.names = list(scene.objects)
        self._scene = scene
        self._settings = settings
        self._rng = np.random.default_rng(seed)
        self._workspace = workspace.above(scene.table_top_m)
        self._model = WorldModel(network, scene)
        self._task: Pushing | None = None
        self._last: tuple[TimedPath, Keypoints] | None = None

    def forget(self) -> None:
        """The arm is not following the last plan any more."""
        self._task = self._last = None

    def plan(self, seen: Observation, goal: PushGoal, budget_s: float = np.inf) -> Plan:
        """Skips iterations that would end after `budget_s`, but never the first."""
        has_time = _deadline(budget_s)
        settings = self._settings
        R_base_tool = seen.T_base_tool[:3, :3]
        if self._task is None or self._task.goal != goal:
            self._task = Pushing(goal, self._scene, R_base_tool, self._workspace, self._rng)
            self._last = None
            self._model.turn_tool(R_base_tool)
        start = self._look_ahead(seen)
        elites = np.tile(start.p_base_join, (1, KEYPOINTS, 1))
        rollout = self._roll_out(start, elites)
        count = settings.rollouts // 2 if settings.proposals == "surface" else 0
        terms, proposals = self._task.brief(seen.time_s, rollout, count)

        def score(keypoints: Keypoints) -> Costs:
            rollouts = self._roll_out(start, keypoints)
            return np.sum([term(rollouts) for term in terms], axis=0)

        if proposals is not None:
            elites = np.concatenate([*self._shifted_elites(seen.time_s), elites])
            elites = optimise(score, self._clip, elites, proposals, settings, self._rng, has_time)
            rollout = self._roll_out(start, elites[:1])
        times_s = seen.time_s + np.array([PLAN_LATENCY_S, *_STEP_TIMES_S])
        path = TimedPath(
            seen.time_s, times_s, np.vstack([start.p_base_join, rollout.p_base_tips[0, 1:]])
        )
        self._last = path, elites
        shares = {type(term).__name__: float(term(rollout)[0]) for term in terms}
        futures = dict(zip(self.names, rollout.T_base_objects[0, 1:].swapaxes(0, 1), strict=True))
        return Plan(elites[0], path, futures, shares)

    def _look_ahead(self, seen: Observation) -> _Start:
        targets = [seen.p_base_target]
        for tick in range(round(PLAN_LATENCY_S / CONTROL_PERIOD_S)):
            now_s = seen.time_s + tick * CONTROL_PERIOD_S
            targets.append(
                follow(targets[-1], self._last[0], now_s, self._workspace)
                if self._last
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

    def _shifted_elites(self, now_s: float) -> list[Keypoints]:
        if self._last is None:
            return []
        path, elites = self._last
        return [shift(path.p_base_tips[0], elites, TOOL_SPEED_M_S * (now_s - path.stamp_s))]

    def _clip(self, keypoints: Keypoints) -> Keypoints:
        return self._workspace.clip(
            np.minimum(keypoints, (np.inf, np.inf, self._workspace.min_m[2] + _CEILING_M))
        )


def _deadline(budget_s: float) -> Callable[[], bool]:
    """Says whether one more round, as long as the last, would end within the budget."""
    started_s = asked_s = time.perf_counter()

    def has_time() -> bool:
        nonlocal asked_s
        before_s, asked_s = asked_s, time.perf_counter()
        return 2 * asked_s - before_s - started_s < budget_s

    return has_time
