"""From the pixels of one rigid body to a clean cloud with normals, wherever it was in each view."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage
from scipy.spatial import KDTree

from mrogwm_core.geometry.poses import Points, Pose, invert, transform
from mrogwm_core.scene.table import CLEAN_M
from mrogwm_core.scene.views import Mask, View

_VOTE_DEPTH_M = 0.01
_VOTERS = 48  # more views add cost and change no vote
_LINK_M = 0.008


class Sighting(NamedTuple):
    """A body in one view. Its own frame here is the base's, at the time it was first seen."""

    view: View
    mask: Mask
    T_base_body: Pose

    @property
    def T_body_camera(self) -> Pose:
        return invert(self.T_base_body) @ self.view.T_base_camera


class Cloud(NamedTuple):
    p_body: Float[np.ndarray, "points 3"]
    normals: Float[np.ndarray, "points 3"]
    rgb: Float[np.ndarray, "points 3"]


def voxel_ids(p: Points, size_m: float) -> Int[np.ndarray, "points"]:
    """One integer per occupied cell."""
    cells = np.floor(p / size_m).astype(np.int64)
    return (cells[..., 0] << 42) + (cells[..., 1] << 21) + cells[..., 2]


def gather_cloud(sightings: Sequence[Sighting], spacing_m: float, noise_m: float) -> Cloud:
    rows = np.concatenate(
        [_rows(sighting, spacing_m) for sighting in sightings] or [np.empty((0, 9))]
    )
    # Shuffled, so that the first view does not supply every point that it sees.
    rows, counts = _merge(np.random.default_rng(0).permutation(rows), spacing_m)
    kept = vote(rows[:, :3], sightings[:: len(sightings) // _VOTERS + 1])
    kept[kept] = _in_large_parts(rows[kept, :3], counts[kept])
    p_body, rgb, eyes = np.split(rows[kept], 3, axis=1)
    if len(p_body) < 3:
        return Cloud(p_body, eyes, rgb)
    p_body, normals = _flatten(p_body, counts[kept], noise_m)
    away = (normals * (eyes - p_body)).sum(axis=1, keepdims=True) < 0
    return Cloud(p_body, np.where(away, -normals, normals), rgb)


def vote(p_body: Points, sightings: Sequence[Sighting]) -> Bool[np.ndarray, "points"]:
    """Whether the masks give a point to this body. Only views whose depth agrees have a say."""
    balance = np.zeros(len(p_body), np.int32)
    for sighting in sightings:
        view = sighting.view
        p_camera = transform(invert(sighting.T_body_camera), p_body)
        points, rows, columns = view.camera.pixels_of(p_camera)
        agrees = np.abs(view.depth_m[rows, columns] - p_camera[points, 2]) < _VOTE_DEPTH_M
        balance[points] += agrees * (2 * sighting.mask[rows, columns] - 1)
    return balance >= 0


def _rows(sighting: Sighting, spacing_m: float) -> Float[np.ndarray, "points 9"]:
    """Position, colour and the camera's position."""
    view, mask = sighting.view, sighting.mask & (sighting.view.depth_m > 0)
    p_body = transform(invert(sighting.T_base_body), view.p_base(mask))
    eyes = np.broadcast_to(sighting.T_body_camera[:3, 3], p_body.shape)
    return _merge(np.hstack([p_body, view.rgb[mask] / 255, eyes]), spacing_m)[0].astype(np.float32)


def _merge(
    rows: np.ndarray, spacing_m: float, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """One row per cell, with the mean position, and the weight of each."""
    _, first, cell = np.unique(
        voxel_ids(rows[:, :3], spacing_m), return_index=True, return_inverse=True
    )
    weights = np.ones(len(rows)) if weights is None else weights
    merged, totals = rows[first].astype(float), np.bincount(cell, weights)
    for axis in range(3):
        merged[:, axis] = np.bincount(cell, weights * rows[:, axis]) / totals
    return merged, totals


def _in_large_parts(p: Points, weights: np.ndarray) -> Bool[np.ndarray, "points"]:
    """Drops the specks that a ragged mask picks up from whatever is behind."""
    if not len(p):
        return np.zeros(0, bool)
    cells = np.clip(np.floor((p - np.median(p, axis=0)) / _LINK_M), -120, 120).astype(int)
    cells = tuple((cells - cells.min(axis=0)).T)
    occupied = np.zeros([axis.max() + 1 for axis in cells], bool)
    occupied[cells] = True
    parts = ndimage.label(occupied, np.ones((3, 3, 3)))[0][cells]
    sizes = np.bincount(parts, weights)
    return sizes[parts] >= 0.05 * sizes.max()


def _flatten(p: Points, weights: np.ndarray, noise_m: float) -> tuple[Points, Points]:
    """Normals of local planes. Noisy points move onto them, and need wider ones."""
    noisy = noise_m > CLEAN_M
    coarse, weights = _merge(p, 2 * noise_m, weights) if noisy else (p, np.ones(len(p)))
    tree = KDTree(coarse)
    near = tree.query(coarse, k=[*range(1, min(32 if noisy else 16, len(coarse)) + 1)])[1]
    shares = weights[near, None] / weights[near].sum(axis=1)[:, None, None]
    means = (shares * coarse[near]).sum(axis=1)
    spread = coarse[near] - means[:, None]
    normals = np.linalg.eigh((shares * spread).transpose(0, 2, 1) @ spread)[1][..., 0]
    if not noisy:
        return p, normals
    own = tree.query(p)[1]
    return p - normals[own] * ((p - means[own]) * normals[own]).sum(axis=1, keepdims=True), normals[
        own
    ]
