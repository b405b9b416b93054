"""An object as the tool's tip meets it, seen from above."""

import numpy as np
from jaxtyping import Float

from mrogwm_core.geometry.poses import Points, Pose, transform
from mrogwm_core.geometry.tool import Tool

Angles = Float[np.ndarray, "*batch"]
_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)


def heading(angles: Angles) -> Float[np.ndarray, "*batch 2"]:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def bearing(xy: Float[np.ndarray, "*batch 2"]) -> Angles:
    return np.arctan2(xy[..., 1], xy[..., 0])


def wrapped(angles: Angles) -> Angles:
    return (angles + np.pi) % (2 * np.pi) - np.pi


class Footprint:
    """The convex outline, grown by the stick, and by the hand where the object reaches up to it."""

    def __init__(
        self, p_object_surface: Points, T_base_object: Pose, tool: Tool, T_base_tool: Pose
    ) -> None:
        """`T_base_tool` gives the tool's orientation, and the height at which it pushes."""
        p_base, spheres = transform(T_base_object, p_object_surface), tool.spheres()
        self.T_base_object = T_base_object
        self.p_object_centre = p_object_surface.mean(axis=0)
        self.xy_base, self.top_m = p_base[:, :2].mean(axis=0), float(p_base[:, 2].max())
        directions = heading(_ANGLES).T
        reaches_m = (p_base[:, :2] - self.xy_base) @ directions
        extents_m = reaches_m.max(axis=0) + tool.stick_radius_m
        high = p_base[:, 2] > T_base_tool[2, 3] + tool.free_length_m
        if high.any():
            hand_m = (spheres[:, 3:] - spheres[:, :3] @ T_base_tool[:2, :3].T @ directions).max(
                axis=0
            )
            extents_m = np.maximum(extents_m, reaches_m[high].max(axis=0) + hand_m)
        facing = np.maximum(np.cos(_ANGLES[:, None] - _ANGLES), 1e-6)
        self._radii_m = (np.maximum(extents_m, 1e-3) / facing).min(axis=1)

    def radius_m(self, angles: Angles) -> Float[np.ndarray, "*batch"]:
        """From the centre to the outline, at these bearings."""
        return np.interp(angles, _ANGLES, self._radii_m, period=2 * np.pi)
