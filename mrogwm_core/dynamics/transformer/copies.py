"""History and action as copies of the scene, one per time, with each point's neighbours."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.linalg import cross

from mrogwm_core.dynamics.transformer.clouds import Cloud
from mrogwm_core.dynamics.transformer.size import TransformerSize
from mrogwm_core.geometry.poses import xyzw

TOOL, TABLE, FIRST_OBJECT = range(3)  # identities


class Placed(NamedTuple):
    cloud: Cloud
    identity: int
    T_base_body: Float[np.ndarray, "times 4 4"]


class Neighbours(NamedTuple):
    points: Int[Tensor, "times points k"]  # into all copies' points, end to end
    offsets_m: Float[Tensor, "times points k 3"]
    missing: Bool[Tensor, "times points k"]


class Stage(NamedTuple):
    cell_of: Int[Tensor, "members"]  # one for all times
    p_base: Float[Tensor, "times points 3"]
    spatial: Neighbours
    across_time: Neighbours | None


class Copies(NamedTuple):
    """A batch of scenes, with their points end to end. The last stage has one point a body."""

    features: Float[Tensor, "times points features"]
    identities: Int[Tensor, "points"]
    stages: list[Stage]


def make_copies(
    scenes: Sequence[Sequence[Placed]], size: TransformerSize, device: torch.device
) -> Copies:
    bodies = [placed for scene in scenes for placed in scene]
    clouds = [placed.cloud for placed in bodies]
    poses = np.stack([placed.T_base_body for placed in bodies], axis=1).astype(np.float32)
    T_base_bodies, stages = torch.from_numpy(poses).to(device), []
    for stage in range(len(size.cells_m)):
        cell_of, p_base = _cells(clouds, stage, T_base_bodies)
        per_scene = [sum(len(b.cloud.p_body_cells[stage]) for b in scene) for scene in scenes]
        search = partial(_neighbours, p_base, per_scene, size.neighbours)
        across_time = None if size.across_time == "none" else search(size.across_time)
        stages.append(Stage(cell_of, p_base, search("same"), across_time))
    identities = _joined([np.full(len(b.cloud.scalars), b.identity) for b in bodies], device)
    return Copies(_features(clouds, poses, device), identities, stages)


def _joined(arrays: Sequence[np.ndarray], device: torch.device) -> Tensor:
    return torch.from_numpy(np.concatenate(arrays)).to(device)


def _features(
    clouds: Sequence[Cloud],
    T_base_bodies: Float[np.ndarray, "times bodies 4 4"],
    device: torch.device,
) -> Float[Tensor, "times points features"]:
    times = len(T_base_bodies)
    owners = _joined([np.full(len(cloud.scalars), i) for i, cloud in enumerate(clouds)], device)
    q_base_bodies = torch.from_numpy(xyzw(T_base_bodies.reshape(-1, 4, 4))).to(device, torch.float)
    q_base_points = _product(
        q_base_bodies.view(times, -1, 4)[:, owners],
        _joined([cloud.q_body_points_xyzw for cloud in clouds], device),
    )
    turns = T_base_bodies[..., :3, :3].transpose(1, 3, 0, 2).reshape(len(clouds), 3, -1)
    turned = [c.vectors.reshape(-1, 3) @ turn for c, turn in zip(clouds, turns, strict=True)]
    vectors = _joined(turned, device).view(len(owners), clouds[0].vectors.shape[1], times, 3)
    features = [
        torch.where(q_base_points[..., 3:] < 0, -q_base_points, q_base_points),
        vectors.permute(2, 0, 1, 3).flatten(2),
        _joined([cloud.scalars for cloud in clouds], device).expand(times, -1, -1),
    ]
    return torch.cat(features, dim=2)


def _cells(
    clouds: Sequence[Cloud], stage: int, T_base_bodies: Float[Tensor, "times bodies 4 4"]
) -> tuple[Int[Tensor, "members"], Float[Tensor, "times points 3"]]:
    """Pooled positions are means, so they too move rigidly."""
    device, counts = T_base_bodies.device, [len(cloud.p_body_cells[stage]) for cloud in clouds]
    firsts = accumulate(counts, initial=0)
    cells = [cloud.cells[stage] + first for cloud, first in zip(clouds, firsts, strict=False)]
    T_base_cells = T_base_bodies[:, np.repeat(np.arange(len(counts)), counts), :3]
    p_body = _joined([cloud.p_body_cells[stage] for cloud in clouds], device)
    p_base = (T_base_cells[..., :3] * p_body[:, None]).sum(dim=3) + T_base_cells[..., 3]
    return _joined(cells, device), p_base


def _product(a_xyzw: Tensor, b_xyzw: Tensor) -> Tensor:
    (u, s), (v, t) = a_xyzw.split(3, dim=-1), b_xyzw.expand_as(a_xyzw).split(3, dim=-1)
    return torch.cat([s * v + t * u + cross(u, v), s * t - (u * v).sum(-1, keepdim=True)], dim=-1)


def _key_times(times: int, mode: str) -> Int[Tensor, "times copies"]:
    """The copies that each time looks into, padded with -1. The first has only itself."""
    now = torch.arange(times)[:, None]
    if mode == "earlier":
        keys = torch.arange(times - 1)
        return torch.where(keys < now.clamp(min=1), keys, -1)
    return now if mode == "same" else (now - 1).clamp(min=0)


def _neighbours(
    p_base: Float[Tensor, "times points 3"], per_scene: Sequence[int], k: int, mode: str
) -> Neighbours:
    """Each copy is searched apart, or a resting point would find only its own duplicates."""
    points, key_times = p_base.shape[1], _key_times(len(p_base), mode).to(p_base.device)
    k, keys = min(k, max(per_scene)), key_times.clamp(min=0)
    # All scenes are searched at once, each padded to the largest.
    counts, places = np.array(per_scene)[:, None], np.arange(max(per_scene))
    firsts, real = counts.cumsum(axis=0) - counts, places < counts
    members, own, first_of, padding = (
        torch.from_numpy(array).to(p_base.device)
        for array in (
            firsts + places * real,
            np.flatnonzero(real),
            firsts[..., None],
            ~real[:, None],
        )
    )
    scenes = p_base[:, members]
    scenes = scenes - scenes[0, :, :1]  # which keeps the squares below precise
    others = scenes[keys]
    squares = (scenes[:, None] @ others.mT).mul_(-2)
    squares += (others**2).sum(dim=4)[:, :, :, None].masked_fill(padding, torch.inf)
    nearest = squares.topk(k, largest=False, sorted=False)
    index = torch.where(nearest.values.isinf(), -1, first_of + nearest.indices)
    index = index.flatten(2, 3)[:, :, own]
    missing = (index < 0) | (key_times < 0)[..., None, None]
    index = (index.clamp(min=0) + points * keys[..., None, None]).transpose(1, 2).flatten(2)
    offsets_m = p_base.view(-1, 3)[index] - p_base[:, :, None]
    return Neighbours(index, offsets_m, missing.transpose(1, 2).flatten(2))
