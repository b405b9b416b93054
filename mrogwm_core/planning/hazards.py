"""Terms that keep a plan from doing harm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from mrogwm_core.control.kinematics import wrist_and_elbow
from mrogwm_core.control.rules import Region
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.dynamics.model import Rollouts
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.planning.costs import Costs

Weights = Float[np.ndarray, "objects"]
_COAST_STEPS = 15.0
_FOREARM_M = 0.08  # its radius, and a little for the object's
_BERTH_M = 0.008
_FALLING_RAD = 0.12
_JAM_WEIGHT = 8.0


def _coasted(rollouts: Rollouts) -> Float[np.ndarray, "paths objects 2"]:
    """Where the objects would be if those that outrun the tool at the end went on rolling."""
    xy = rollouts.T_base_objects[:, -2:, :, :2, 3]
    last, tool = xy[:, 1] - xy[:, 0], np.diff(rollouts.p_base_tips[:, -2:], axis=1)
    speed = np.linalg.norm(last, axis=2, keepdims=True)
    free = np.maximum(speed - np.linalg.norm(tool, axis=2, keepdims=True), 0)
    return xy[:, 1] + _COAST_STEPS * last * free / (speed + 1e-9)


@dataclass(frozen=True)
class Straying:
    """Objects that end nearer the limit of reach than they began, or roll on toward it."""

    workspace: Workspace
    room_m: Float[np.ndarray, "objects"]  # that each should keep from it
    weights: Weights

    def __call__(self, rollouts: Rollouts) -> Costs:
        before_m = self.workspace.margin_m(rollouts.T_base_objects[0, 0, :, :2, 3])
        after_m = self.workspace.margin_m(_coasted(rollouts))
        return np.maximum(np.minimum(before_m, self.room_m) - after_m, 0) @ self.weights


@dataclass(frozen=True)
class Toppling:
    """Changes of tilt, after which little can be foreseen."""

    weights: Weights  # [m] for a quarter turn

    def __call__(self, rollouts: Rollouts) -> Costs:
        ups = rollouts.T_base_objects[..., 2, :3]
        tilts = np.linalg.norm(ups[:, 2::2] - ups[:, :1], axis=3).max(axis=1)
        return np.minimum(tilts, 1.0) @ self.weights


@dataclass(frozen=True)
class Leaning:
    """Tall objects that start to lean the way in which a fall would put them beyond recall.

    The model foresees a lean far better than whether it ends in a fall.
    """

    workspace: Workspace
    heights_m: Float[np.ndarray, "objects"]  # 0 for those that are not tall
    weight: float

    def __call__(self, rollouts: Rollouts) -> Costs:
        tall = np.flatnonzero(self.heights_m)
        poses = rollouts.T_base_objects[:, ::2, tall]
        leans = np.einsum("ptoij,oj->ptoi", poses[..., :2, :3], poses[0, 0, :, 2, :3])
        sizes = np.linalg.norm(leans, axis=3, keepdims=True) + 1e-9
        xy_top = poses[..., :2, 3] + self.heights_m[tall, None] * leans / sizes
        lost = np.clip(-self.workspace.margin_m(xy_top) / 0.05, 0, 1)
        return self.weight * (lost * np.minimum(sizes[..., 0] / _FALLING_RAD, 1)).max(axis=1).sum(1)


@dataclass(frozen=True)
class Squeezing:
    """Pressing down on an object, or passing into one that will not give way."""

    weight: float

    def __call__(self, rollouts: Rollouts) -> Costs:
        return self.weight * rollouts.squeezes_m.sum(axis=1)


@dataclass(frozen=True)
class Disturbing:
    """Moving objects that should stay: those to be left, and tall ones that the hand sweeps."""

    weights: Weights

    def __call__(self, rollouts: Rollouts) -> Costs:
        poses = rollouts.T_base_objects
        change = poses[:, -1, :, :3] - poses[:, 0, :, :3]
        # A radian counts as about 5 cm.
        return np.linalg.norm(change * (0.035, 0.035, 0.035, 1.0), axis=(2, 3)) @ self.weights


@dataclass(frozen=True)
class Sweeping:
    """The forearm, which the world model does not know, passing through tall objects' tops."""

    tool: Tool
    p_object_tops: dict[int, Float[np.ndarray, "3"]]
    weight: float

    def __call__(self, rollouts: Rollouts) -> Costs:
        wrists, elbows = wrist_and_elbow(rollouts.p_base_tips[:, 1::2], self.tool.hand_to_tip_m)
        arms, total = elbows - wrists, np.zeros(len(wrists))
        descents_m = np.maximum(-np.diff(wrists[..., 2], axis=1), 0)
        for index, top in self.p_object_tops.items():
            offsets = rollouts.T_base_objects[:, 1::2, index, :3] @ np.append(top, 1) - wrists
            shares = np.clip((offsets * arms).sum(axis=2) / (arms**2).sum(axis=2), 0, 1)
            gaps_m = np.linalg.norm(offsets - shares[..., None] * arms, axis=2)
            depths_m = np.maximum(_FOREARM_M - gaps_m, 0)
            # From the side it only shoves the object. From above it jams.
            jams_m = descents_m * np.minimum(depths_m[:, 1:] / 0.02, 1)
            total += self.weight * depths_m.mean(axis=1) + _JAM_WEIGHT * jams_m.sum(axis=1)
        return total


@dataclass(frozen=True)
class Trespassing:
    """The tool or an object going into a keep-out region, or deeper than it is."""

    regions: Sequence[Region]
    tool: Tool
    R_base_tool: Float[np.ndarray, "3 3"]
    p_object_points: Float[np.ndarray, "objects points 3"]
    weight: float = 10.0

    def __call__(self, rollouts: Rollouts) -> Costs:
        poses = rollouts.T_base_objects[:, ::4, :, :2]
        xy = self.p_object_points @ poses[..., :3].swapaxes(-1, -2) + poses[..., None, :, 3]
        total = np.zeros(len(poses))
        for region in self.regions:
            tool_m = region.tool_depth_m(rollouts.p_base_tips, self.tool, self.R_base_tool)
            for depths_m in (3 * tool_m[..., None], region.depth_m(xy).max(axis=3)):
                allowed_m = np.maximum(depths_m[:, :1], -_BERTH_M)
                total += np.maximum(depths_m - allowed_m, 0).max(axis=1).sum(axis=1)
        return self.weight * total


@dataclass(frozen=True)
class Doubt:
    """The errors that the model expects of itself, so that plans rest on what it knows."""

    weights: Weights

    def __call__(self, rollouts: Rollouts) -> Costs:
        if rollouts.uncertainty_m is None:
            return np.zeros(len(rollouts.p_base_tips))
        return rollouts.uncertainty_m[:, -1] @ self.weights
