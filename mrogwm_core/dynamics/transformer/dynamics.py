"""The transformer at work: rolled out a horizon at a time, or taught."""

import math
from contextlib import nullcontext

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial import KDTree
from torch import Tensor

from mrogwm_core.dynamics.samples import Samples
from mrogwm_core.dynamics.states import Parts, States, Traces, Windows
from mrogwm_core.dynamics.transformer import clouds
from mrogwm_core.dynamics.transformer.copies import FIRST_OBJECT, TABLE, TOOL, Placed, make_copies
from mrogwm_core.dynamics.transformer.network import Transformer
from mrogwm_core.geometry.poses import Points, Poses, make_pose
from mrogwm_core.timing import HISTORY

_TURN_WEIGHT = 0.5
_MIN_SHIFT_UNIT_M, _MIN_TURN_UNIT = 1e-4, 1e-3  # planar data has no spread in five entries
_EDGES = 400_000  # of the first stage, in one call


class TransformerDynamics:
    def __init__(self, network: Transformer, parts: Parts) -> None:
        self._network, self._size = network, network.size
        models = [model for model, _ in parts.objects]
        models += [clouds.tool_model(*turned, self._size.tool_m) for turned in parts.tools]
        self._clouds = [clouds.make_cloud(model, self._size) for model in models]
        self._centroids = np.array([cloud.centroid for cloud in self._clouds])

    @torch.inference_mode()
    def advance(self, states: States) -> Traces:
        count, times = states.p_base_tips.shape[:2]
        at_once = self._states_at_once(states)
        for start in range(0, count, at_once):
            part = states.take(slice(start, start + at_once))
            for first in range(0, times - HISTORY, self._size.horizon):
                span = slice(first, first + HISTORY + self._size.horizon)
                poses, tips = part.T_base_objects[:, span], part.p_base_tips[:, span]
                self._predict(part._replace(T_base_objects=poses, p_base_tips=tips))
        return Traces(None, None)

    def lesson(self, windows: Windows, count: int, rng: np.random.Generator) -> States:
        return windows(count, HISTORY - 1, self._size.horizon, rng)

    def loss(self, lesson: States) -> Tensor:
        """‖Δp̃ − Δp/s‖² + ½‖R̃ − (ΔR − I) ⊘ Σ‖, as a mean over each state's objects and steps."""
        network, outputs = self._network, self._outputs(lesson, mixed=True)
        shifts_m, turns = map(outputs.new_tensor, _changes(lesson, self._centroids))
        shift_errors = outputs[..., :3] - shifts_m / network.shift_unit_m
        turn_errors = outputs[..., 3:] - (turns / network.turn_units).flatten(2)
        losses = shift_errors.square().sum(dim=2) + _TURN_WEIGHT * turn_errors.norm(dim=2)
        objects = (lesson.body_of >= 0).sum(axis=1)
        return (losses.mean(dim=1) / outputs.new_tensor(objects.repeat(objects))).sum()

    def _predict(self, states: States) -> None:
        outputs, present = self._outputs(states), states.body_of >= 0
        shifts_m = (outputs[..., :3] * self._network.shift_unit_m).cpu().numpy()
        turns = (outputs[..., 3:].unflatten(2, (3, 3)) * self._network.turn_units).cpu().numpy()
        turns = nearest_rotations(np.eye(3) + turns)
        centroids = self._centroids[states.body_of[present]][..., None]
        pose = states.T_base_objects[:, HISTORY - 1][present].astype(float)
        for step in range(outputs.shape[1]):
            R_base_object = turns[:, step] @ pose[:, :3, :3]
            swing_m = ((pose[:, :3, :3] - R_base_object) @ centroids)[..., 0]
            pose = make_pose(R_base_object, pose[:, :3, 3] + swing_m + shifts_m[:, step])
            states.T_base_objects[:, HISTORY + step][present] = pose

    def _outputs(self, states: States, mixed: bool = False) -> Float[Tensor, "objects future 12"]:
        scenes = [self.scene(states, n) for n in range(len(states.body_of))]
        copies = make_copies(scenes, self._size, self._network.turn_units.device)
        objects = [placed.identity >= FIRST_OBJECT for scene in scenes for placed in scene]
        with (
            torch.autocast("cuda", torch.bfloat16)
            if mixed and copies.features.is_cuda
            else nullcontext()
        ):
            return self._network(copies)[:, objects].transpose(0, 1).float()

    def scene(self, states: States, n: int) -> list[Placed]:
        """In the future's copies only the tool moves. That is all the action there is."""
        tips = states.p_base_tips[n]
        poses = states.T_base_objects[n, np.minimum(np.arange(len(tips)), HISTORY - 1)]
        scene = [Placed(self._clouds[states.tool_of[n]], TOOL, make_pose(np.eye(3), tips))]
        for a, body in enumerate(states.body_of[n]):
            if body >= 0:
                scene.append(Placed(self._clouds[body], FIRST_OBJECT + a, poses[:, a]))
        origin = np.array([*tips[HISTORY - 1, :2], states.table_z_m[n]])
        if self._size.background_m and len(anchors := self._table_near(scene, origin)):
            cloud = clouds.make_cloud(clouds.table_model(anchors), self._size)
            scene.append(
                Placed(cloud, TABLE, make_pose(np.eye(3), np.tile(origin, (len(tips), 1))))
            )
        return scene

    def _table_near(self, scene: list[Placed], origin: Points) -> Points:
        """The points of a grid about `origin` that are near any body now."""
        reach_m, spacing_m = self._size.background_m, clouds.TABLE_SPACING_M
        near = []
        for cloud, _, T_base_body in scene:
            pose = T_base_body[HISTORY - 1]
            points = cloud.p_body_cells[0] @ pose[:3, :3].T + pose[:3, 3] - origin
            low = np.floor((points.min(axis=0)[:2] - reach_m) / spacing_m)
            shape = np.ceil((points.max(axis=0)[:2] + reach_m) / spacing_m) - low + 1
            grid = np.pad(np.indices(shape.astype(int)).reshape(2, -1).T + low, ((0, 0), (0, 1)))
            distances_m, _ = KDTree(points).query(grid * spacing_m, distance_upper_bound=reach_m)
            near.append(grid[np.isfinite(distances_m)])
        return np.unique(np.concatenate(near), axis=0) * spacing_m

    def _states_at_once(self, states: States) -> int:
        size, times = self._size, HISTORY + self._size.horizon
        points = sum(len(placed.cloud.p_body_cells[0]) for placed in self.scene(states, 0))
        copies = times if size.across_time == "earlier" else 1
        on_gpu = 30 if self._network.turn_units.is_cuda else 1
        return math.ceil(
            on_gpu * _EDGES / (max(points, 100) * times * size.neighbours * copies * 4)
        )


def set_units(network: Transformer, samples: Samples) -> None:
    states = samples.draw(20_000, HISTORY - 1, 1, np.random.default_rng(1))
    centroids = np.array([model.anchors.mean(axis=0) for model, _ in samples.parts.objects])
    shifts_m, turns = _changes(states, centroids)
    network.shift_unit_m.fill_(max(np.linalg.norm(shifts_m, axis=2).mean(), _MIN_SHIFT_UNIT_M))
    network.turn_units.copy_(torch.tensor(turns.std(axis=(0, 1)).clip(min=_MIN_TURN_UNIT)))


def nearest_rotations(matrices: Float[np.ndarray, "*batch 3 3"]) -> Float[np.ndarray, "*batch 3 3"]:
    u, _, vt = np.linalg.svd(matrices)
    u[..., 2] *= np.linalg.det(u @ vt)[..., None]
    return u @ vt


def _changes(
    states: States, centroids: Points
) -> tuple[Float[np.ndarray, "objects future 3"], Float[np.ndarray, "objects future 3 3"]]:
    """In the base frame and for each step: the centroid's shift [m], and ΔR − I."""
    present = states.body_of >= 0
    poses: Poses = states.T_base_objects[:, HISTORY - 1 :].swapaxes(1, 2)[present]
    R, pivots = poses[..., :3, :3], centroids[states.body_of[present], None, :, None]
    shifts_m = np.diff((R @ pivots)[..., 0] + poses[..., :3, 3], axis=1)
    return shifts_m, R[:, 1:] @ R[:, :-1].swapaxes(2, 3) - np.eye(3)
