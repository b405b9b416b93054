"""An object as the tool's tip meets it, seen from above."""

import numpy as np
from jaxtyping import Float

from mrogwm_core.geometry.poses import Points, Pose, transform

Angles = Float[np.ndarray, "*batch"]
_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)


def heading(angles: Angles) -> Float[np.ndarray, "*batch 2"]:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def bearing(xy: Float[np.ndarray, "*batch 2"]) -> Angles:
    return np.arctan2(xy[..., 1], xy[..., 0])


def wrapped(angles: Angles) -> Angles:
    return (angles + np.pi) % (2 * np.pi) - np.pi


class Footprint:
    """The convex outline, grown by the stick's radius."""

    def __init__(
        self, p_object_surface: Points, T_base_object: Pose, stick_radius_m: float
    ) -> None:
        p_base = transform(T_base_object, p_object_surface)
        self.T_base_object, self.p_object_centre = T_base_object, p_object_surface.mean(axis=0)
        self.xy_base = p_base[:, :2].mean(axis=0)
        self.top_m = float(p_base[:, 2].max())
        extents_m = ((p_base[:, :2] - self.xy_base) @ heading(_ANGLES).T).max(
            axis=0
        ) + stick_radius_m
        self._radii_m = (extents_m / np.maximum(np.cos(_ANGLES[:, None] - _ANGLES), 1e-6)).min(
            axis=1
        )
        self.mean_radius_m = float(extents_m.mean())

    def radius_m(self, angles: Angles) -> Float[np.ndarray, "*batch"]:
        """From the centre to the outline, at these bearings."""
        return np.interp(angles, _ANGLES, self._radii_m, period=2 * np.pi)
