"""Keypoints, and the paths that run through them at constant speed."""

import numpy as np
from jaxtyping import Float

from mrogwm_core.geometry.poses import Point

KEYPOINTS = 4
Keypoints = Float[np.ndarray, "paths keypoints 3"]


def _legs(start: Point, keypoints: Keypoints) -> tuple[Keypoints, np.ndarray]:
    legs = np.diff(keypoints, axis=1, prepend=np.broadcast_to(start, (len(keypoints), 1, 3)))
    return legs, np.linalg.norm(legs, axis=2) + 1e-12


def walk(
    start: Point, keypoints: Keypoints, distances_m: Float[np.ndarray, "points"]
) -> Float[np.ndarray, "paths points 3"]:
    """The points at these distances along each path. Past its last keypoint, a path rests."""
    legs, lengths_m = _legs(start, keypoints)
    begins_m = lengths_m.cumsum(axis=1) - lengths_m
    shares = np.clip((distances_m[:, None] - begins_m[:, None]) / lengths_m[:, None], 0, 1)
    return start + shares @ legs


def shift(
    start: Point, keypoints: Keypoints, travelled_m: float, most: int = KEYPOINTS
) -> Keypoints:
    """Drop the keypoints that have been passed, and repeat the last in their place."""
    passed = (_legs(start, keypoints)[1].cumsum(axis=1) <= travelled_m).sum(axis=1, keepdims=True)
    kept = np.minimum(passed.clip(max=most) + np.arange(keypoints.shape[1]), keypoints.shape[1] - 1)
    return np.take_along_axis(keypoints, kept[..., None], axis=1)
