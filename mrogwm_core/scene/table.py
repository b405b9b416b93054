"""The plane that the objects stand on, found among the background's points."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Point, Points, Pose, make_pose
from mrogwm_core.scene.views import BACKGROUND, Mask, View

CLEAN_M = 0.0005  # depth with less noise than this needs no special care
_NEAR_M, _INLIER_M = 0.1, 0.005
_SAMPLES, _GUESSES = 12_000, 300


@dataclass(frozen=True)
class Table:
    p_base: Point  # below the middle of the objects
    up: Point
    noise_m: float  # the scatter of its points, which tells how good the depth is

    @property
    def tilt_deg(self) -> float:
        return float(np.degrees(np.arccos(np.clip(self.up[2], -1, 1))))

    def height_m(self, p_base: Points) -> Float[np.ndarray, "*batch"]:
        return (p_base - self.p_base) @ self.up

    def T_table_base(self) -> Pose:
        R = Rotation.align_vectors([0.0, 0.0, 1.0], self.up)[0].as_matrix()
        return make_pose(R, -R @ self.p_base)


def find_table(views: Sequence[View], labels: Sequence[int]) -> Table:
    """RANSAC over planes that the objects rest against. A level one wins over a larger wall."""
    rng = np.random.default_rng(0)

    def sample(masks: list[Mask], count: int) -> Points:
        pixels = [
            np.flatnonzero(mask & (view.depth_m > 0))
            for view, mask in zip(views, masks, strict=True)
        ]
        picks = [
            p[rng.integers(len(p), size=count // len(views) + 1)] if len(p) else p for p in pixels
        ]
        return np.concatenate([view.p_base_at(p) for view, p in zip(views, picks, strict=True)])

    objects = sample([np.isin(view.labels, labels) for view in views], _SAMPLES // 10)
    points = sample([view.labels == BACKGROUND for view in views], _SAMPLES)
    points = points[np.isfinite(KDTree(objects).query(points, distance_upper_bound=_NEAR_M)[0])]
    advice = "check the masks, the depth's unit and the camera poses"
    require(len(points) >= 20, f"no view shows the table beside the objects: {advice}")

    a, b, c = points[rng.integers(len(points), size=(3, _GUESSES))]
    normals = np.cross(b - a, c - a)
    normals[::3] = (0, 0, 1)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-20
    eye = np.mean([view.T_base_camera[:3, 3] for view in views], axis=0)
    normals *= np.sign(((eye - a) * normals).sum(axis=1, keepdims=True))
    offsets_m = (normals * a).sum(axis=1)
    lowest_m = np.quantile(objects @ normals.T, 0.03, axis=0) - offsets_m
    scores = (np.abs(points @ normals.T - offsets_m) < _INLIER_M).mean(axis=0)
    scores *= (lowest_m > -0.015) & (lowest_m < 0.08) & normals.any(axis=1)
    best = (scores * np.where(normals[:, 2] > 0.98, 5, 1)).argmax()
    require(scores[best] > 0.03, f"no plane lies under the objects: {advice}")

    up, centre = normals[best], a[best]
    for _ in range(3):
        inliers = points[np.abs((points - centre) @ up) < 1.5 * _INLIER_M]
        centre = inliers.mean(axis=0)
        normal = np.linalg.eigh(np.cov(inliers.T, ddof=0))[1][:, 0]
        up = normal if normal @ up >= 0 else -normal
    middle = np.median(objects, axis=0)
    return Table(
        middle - (middle - centre) @ up * up,
        up,
        float(1.48 * np.median(np.abs((inliers - centre) @ up))),
    )
