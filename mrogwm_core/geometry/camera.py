"""A pinhole camera with optical axes (x right, y down, z forward) and integer pixel centres."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Point, Points, Pose, make_pose


@dataclass(frozen=True)
class Pinhole:
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    def __post_init__(self) -> None:
        require(
            self.fx > 0 and self.fy > 0 and np.isfinite([self.fx, self.fy, self.cx, self.cy]).all(),
            f"the camera is not calibrated: {self}",
        )

    @classmethod
    def from_fov(cls, width: int, height: int, horizontal_fov_deg: float) -> Self:
        focal = float(width / 2 / np.tan(np.radians(horizontal_fov_deg) / 2))
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    def rays(self) -> Float[np.ndarray, "height width 3"]:
        """Each pixel's point at a depth of 1 m."""
        rays = np.ones((self.height, self.width, 3), np.float32)
        rays[..., 0] = (np.arange(self.width) - self.cx) / self.fx
        rays[..., 1] = (np.arange(self.height)[:, None] - self.cy) / self.fy
        return rays

    def project(self, p_camera: Points) -> Float[np.ndarray, "*batch 2"]:
        """(column, row) of points in front of the camera."""
        return p_camera[..., :2] / p_camera[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)

    def pixels_of(self, p_camera: Points) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The indices of the points that are in the image, and their rows and columns."""
        ahead = np.flatnonzero(p_camera[:, 2] > 0.01)
        columns, rows = np.rint(self.project(p_camera[ahead])).astype(np.int64).T
        inside = (columns >= 0) & (columns < self.width) & (rows >= 0) & (rows < self.height)
        return ahead[inside], rows[inside], columns[inside]

    def cropped(self, rows: slice, columns: slice) -> Self:
        ys, xs = range(self.height)[rows], range(self.width)[columns]
        cx, cy = (self.cx - xs.start) / xs.step, (self.cy - ys.start) / ys.step
        return type(self)(len(xs), len(ys), self.fx / xs.step, self.fy / ys.step, cx, cy)


def look_at(p_base_camera: Point, p_base_target: Point) -> Pose:
    """T_base_camera of an upright camera that faces the target."""
    forward = p_base_target - p_base_camera
    forward = forward / np.linalg.norm(forward)
    right = np.cross(forward, (0.0, 0.0, 1.0))
    right /= np.linalg.norm(right)
    return make_pose(np.stack([right, np.cross(forward, right), forward], axis=1), p_base_camera)
