"""From views to a labelled point cloud, by depth-checked voting."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Points, invert, transform
from mrogwm_core.scene.views import BACKGROUND, View

_VOTE_DEPTH_M = 0.01
_SPACING_M = 0.0015


@dataclass(frozen=True)
class Cloud:
    p_base: Float[np.ndarray, "points 3"]
    p_base_eye: Float[np.ndarray, "points 3"]  # the camera that saw the point
    rgb: Float[np.ndarray, "points 3"]
    labels: Int[np.ndarray, "points"]  # 0 where the vote went to none of the objects


def voxel_ids(p: Points, size_m: float) -> Int[np.ndarray, "points"]:
    """One integer per occupied cell."""
    cells = np.floor(p / size_m).astype(np.int64)
    return (cells[..., 0] << 42) + (cells[..., 1] << 21) + cells[..., 2]


def labelled_cloud(views: Sequence[View], labels: Sequence[int]) -> Cloud:
    """Back-project the pixels of `labels`, thin them, and let every view vote on each point."""
    columns = []
    for view in views:
        mask = np.isin(view.labels, labels) & (view.depth_m > 0)
        p_base = view.p_base(mask)
        kept = np.unique(voxel_ids(p_base, _SPACING_M), return_index=True)[1]
        eyes = np.tile(view.T_base_camera[:3, 3], (len(kept), 1))
        columns.append((p_base[kept], eyes, view.rgb[mask][kept] / 255))
    p_base, eyes, rgb = (np.concatenate(column) for column in zip(*columns, strict=True))
    # Shuffled, so that the first view does not supply every point that it sees.
    order = np.random.default_rng(0).permutation(len(p_base))
    kept = order[np.unique(voxel_ids(p_base[order], _SPACING_M), return_index=True)[1]]
    return Cloud(p_base[kept], eyes[kept], rgb[kept], vote(p_base[kept], views, labels))


def vote(p_base: Points, views: Sequence[View], labels: Sequence[int]) -> Int[np.ndarray, "points"]:
    """The majority label. A view votes only where its depth agrees, so occluders cannot."""
    choices = np.array([*labels, BACKGROUND])
    votes = np.zeros((len(p_base), len(choices)), np.int16)
    for view in views:
        p_camera = transform(invert(view.T_base_camera), p_base)
        ahead = np.flatnonzero(p_camera[:, 2] > _VOTE_DEPTH_M)
        u, v = np.rint(view.camera.project(p_camera[ahead])).astype(np.int64).T
        inside = (u >= 0) & (u < view.camera.width) & (v >= 0) & (v < view.camera.height)
        points, u, v = ahead[inside], u[inside], v[inside]
        agrees = np.abs(view.depth_m[v, u] - p_camera[points, 2]) < _VOTE_DEPTH_M
        votes[points[agrees]] += view.labels[v, u][agrees, None] == choices
    return choices[votes.argmax(axis=1)]


def table_height_m(views: Sequence[View], p_base_objects: Points) -> float:
    """The median height of the background round the objects. The table is taken to be level."""
    low, high = p_base_objects[:, :2].min(axis=0) - 0.05, p_base_objects[:, :2].max(axis=0) + 0.05
    heights = []
    for view in views:
        p_base = view.p_base((view.labels == BACKGROUND) & (view.depth_m > 0))
        heights.append(p_base[((p_base[:, :2] > low) & (p_base[:, :2] < high)).all(axis=1), 2])
    require(sum(map(len, heights)), "no view shows the table beside the objects")
    return float(np.median(np.concatenate(heights)))
