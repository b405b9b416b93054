"""Coordinates in which one anchor means the same push for every object and goal."""

import numpy as np
from jaxtyping import Float

from mrogwm_core.geometry.outlines import Places, bearing, turned
from mrogwm_core.geometry.poses import Point, Points
from mrogwm_core.planning.approach import Errand

RING = 0.2  # the radius of the object's outline, whatever its shape
_OUTSIDE_M = 0.25  # a unit of length outside it
_TOP = 0.3  # the height that clears the object
_LOW_M = 0.01  # heights are logarithmic above this, since the lowest matter most


class PushFrame:
    """About the object's centre, with x toward its goal and y toward the tool's side."""

    def __init__(self, errand: Errand, p_base_tip: Point) -> None:
        self._footprint = footprint = errand.footprint
        self._yaw_rad = bearing(footprint.need_m(errand.aim, footprint.T_base_object))
        self.side = np.copysign(1, turned(p_base_tip[:2] - footprint.xy_base, -self._yaw_rad)[1])
        ring_m = self.aligned_m(footprint.xy_base + footprint.ring[:, :2])
        self._ring_rad, self.radii_m = bearing(ring_m), np.linalg.norm(ring_m, axis=1)
        clear_m = max(footprint.top_m - footprint.floor_m, 0) + _LOW_M
        self._per_height = np.log1p(clear_m / _LOW_M) / _TOP

    def aligned_m(self, xy_base: Places) -> Places:
        """Turned and mirrored, but not stretched."""
        return turned(xy_base - self._footprint.xy_base, -self._yaw_rad) * (1, self.side)

    def toward(self, values: Float[np.ndarray, "contacts"], xy: Places) -> np.ndarray:
        """The ring's values, in the directions of these points of the frame."""
        return np.interp(bearing(xy), self._ring_rad, values, period=2 * np.pi)

    def from_base(self, p_base: Points) -> Points:
        xy_m = self.aligned_m(p_base[..., :2])
        ring_m, far_m = self.toward(self.radii_m, xy_m), np.linalg.norm(xy_m, axis=-1) + 1e-12
        far = np.where(far_m < ring_m, RING * far_m / ring_m, RING + (far_m - ring_m) / _OUTSIDE_M)
        heights = np.log1p(np.maximum(p_base[..., 2:] - self._footprint.floor_m, 0) / _LOW_M)
        return np.concatenate([xy_m * (far / far_m)[..., None], heights / self._per_height], -1)

    def to_base(self, points: Points) -> Points:
        xy = points[..., :2]
        ring_m, far = self.toward(self.radii_m, xy), np.linalg.norm(xy, axis=-1) + 1e-12
        far_m = np.where(far < RING, ring_m * far / RING, ring_m + (far - RING) * _OUTSIDE_M)
        xy_m = turned(xy * (far_m / far)[..., None] * (1, self.side), self._yaw_rad)
        heights_m = _LOW_M * np.expm1(np.maximum(points[..., 2:], 0) * self._per_height)
        origin = np.append(self._footprint.xy_base, self._footprint.floor_m)
        return origin + np.concatenate([xy_m, heights_m], axis=-1)
