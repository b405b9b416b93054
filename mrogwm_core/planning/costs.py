"""Terms that score rollouts. All are in metres of tool travel, so their shares can be compared."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from jaxtyping import Float

from mrogwm_core.control.goals import PushGoal
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.dynamics.model import Rollouts
from mrogwm_core.planning.footprint import Footprint, bearing, heading, wrapped

Costs = Float[np.ndarray, "paths"]


class Cost(Protocol):
    def __call__(self, rollouts: Rollouts) -> Costs:
        """Score every rollout; lower is better."""


def _over_time(values: Float[np.ndarray, "paths steps+1"], final: float) -> Costs:
    """The mean rewards haste, and the last value stands for what is left to do."""
    return values[:, 1:].mean(axis=1) + final * values[:, -1]


def _coasted(rollouts: Rollouts, steps: float) -> Float[np.ndarray, "paths objects 2"]:
    """Where the objects would be if those that outrun the tool at the end went on rolling."""
    xy = rollouts.T_base_objects[:, -2:, :, :2, 3]
    last, tool = xy[:, 1] - xy[:, 0], np.diff(rollouts.p_base_tips[:, -2:], axis=1)
    speed = np.linalg.norm(last, axis=2, keepdims=True)
    free = np.maximum(speed - np.linalg.norm(tool, axis=2, keepdims=True), 0)
    return xy[:, 1] + steps * last * free / (speed + 1e-9)


@dataclass(frozen=True)
class GoalDistance:
    goal: PushGoal
    index: int
    weight: float = 1.5
    final: float = 0.3

    def __call__(self, rollouts: Rollouts) -> Costs:
        distances_m = self.goal.distance_m(rollouts.T_base_objects[:, :, self.index])
        return self.weight * _over_time(distances_m, self.final)


@dataclass(frozen=True)
class GetBehind:
    """The tip's way round the object to the side that faces away from the goal."""

    goal: PushGoal
    index: int
    footprint: Footprint
    workspace: Workspace
    weight: float = 0.5
    final: float = 0.5

    def __call__(self, rollouts: Rollouts) -> Costs:
        footprint, poses = self.footprint, rollouts.T_base_objects[:, :, self.index]
        centres = poses[..., :2, :3] @ footprint.p_object_centre + poses[..., :2, 3]
        turn = poses[..., :2, :3] @ footprint.T_base_object[:2, :3].T
        yaws = np.arctan2(turn[..., 1, 0] - turn[..., 0, 1], turn[..., 0, 0] + turn[..., 1, 1])
        behind = bearing(poses[..., :2, 3] - self.goal.xy_base)
        tips = rollouts.p_base_tips[..., :2] - centres
        sweep = wrapped(bearing(tips) - behind)
        # A spiral from the tip's radius to the outline's, widened by what lies between.
        back_m = footprint.radius_m(behind - yaws)
        tip_m = np.linalg.norm(tips, axis=2)
        between_m = np.maximum(footprint.radius_m(behind + sweep / 2 - yaws), back_m)
        round_m = np.abs(sweep) * np.sqrt(np.minimum(tip_m, between_m) * between_m)
        climb_m = np.maximum(
            rollouts.p_base_tips[..., 2] - (footprint.top_m + self.workspace.min_m[2]) / 2, 0
        )
        way_m = np.sqrt(np.maximum(tip_m - back_m, 0) ** 2 + round_m**2) + climb_m
        way_m += 3 * np.maximum(
            -self.workspace.margin_m(centres + back_m[..., None] * heading(behind)), 0
        )
        unfinished = np.clip(self.goal.distance_m(poses) / self.goal.tolerance_m - 0.5, 0, 1)
        return self.weight * _over_time(way_m * unfinished, self.final)


@dataclass(frozen=True)
class Straying:
    """Objects that end nearer the limit of reach than they began, or roll on toward it."""

    workspace: Workspace
    index: int
    weight: float = 2.0
    others: float = 0.15
    coast_steps: float = 15.0

    def __call__(self, rollouts: Rollouts) -> Costs:
        before_m = self.workspace.margin_m(rollouts.T_base_objects[0, 0, :, :2, 3])
        after_m = self.workspace.margin_m(_coasted(rollouts, self.coast_steps))
        lost_m = np.maximum(np.minimum(before_m, 0.02) - after_m, 0)
        return (
            self.weight
            * lost_m
            @ np.where(np.arange(len(before_m)) == self.index, 1.0, self.others)
        )


@dataclass(frozen=True)
class Toppling:
    """Changes of tilt, after which little can be foreseen."""

    weight: float = 0.03  # [m] for a quarter turn

    def __call__(self, rollouts: Rollouts) -> Costs:
        ups = rollouts.T_base_objects[..., 2, :3]
        tilts = np.linalg.norm(ups[:, 2::2] - ups[:, :1], axis=3).max(axis=1)
        return self.weight * np.minimum(tilts, 1.0).sum(axis=1)


@dataclass(frozen=True)
class Squeezing:
    """Pressing down on an object, or passing into one that will not give way."""

    weight: float = 2.0

    def __call__(self, rollouts: Rollouts) -> Costs:
        return self.weight * rollouts.squeezes_m.sum(axis=1)


@dataclass(frozen=True)
class Travel:
    """Breaks ties in favour of keeping still."""

    weight: float = 0.005

    def __call__(self, rollouts: Rollouts) -> Costs:
        return self.weight * np.linalg.norm(np.diff(rollouts.p_base_tips, axis=1), axis=2).sum(
            axis=1
        )
