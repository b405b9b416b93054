"""Pushes worth trying: reach the object's far side, round it or over it, and push through."""

import numpy as np
from jaxtyping import Float

from mrogwm_core.geometry.poses import Point
from mrogwm_core.planning.footprint import Footprint, bearing, heading, wrapped
from mrogwm_core.planning.keypoints import KEYPOINTS, Keypoints


def surface_proposals(
    footprint: Footprint,
    way_base: Float[np.ndarray, "2"],
    p_base_tip: Point,
    floor_m: float,
    count: int,
    rng: np.random.Generator,
) -> Keypoints:
    """`way_base` leads from the object to its goal."""
    here, behind = bearing(p_base_tip[:2] - footprint.xy_base), bearing(-way_base)
    side = behind + rng.normal(0, 1, count) * rng.choice([0.25, 0.8], count)
    sweep = wrapped(side - here)
    sweep -= 2 * np.pi * np.sign(sweep) * (rng.random(count) < 0.25 * np.abs(sweep) / np.pi)
    angles = here + sweep[:, None] * np.sort(
        rng.normal((0.33, 0.66, 1.0), (0.12, 0.12, 0), (count, 3))
    )
    clearance = 1 / np.cos(np.minimum(np.abs(sweep) / 5, 0.8))[:, None]
    radii_m = footprint.radius_m(angles) * clearance + rng.uniform(0.0, 0.02, (count, 3))
    radii_m[:, 2] = footprint.radius_m(angles[:, 2]) + rng.uniform(0.0, 0.012, count)

    keypoints = np.empty((count, KEYPOINTS, 3))
    keypoints[:, :3, :2] = footprint.xy_base + radii_m[..., None] * heading(angles)
    push_m = np.linalg.norm(way_base) * rng.uniform(0.8, 1.2, count) + rng.uniform(
        0.0, 0.025, count
    )
    push = push_m[:, None] * heading(behind + np.pi + rng.normal(0, 0.2, count))
    keypoints[:, 3, :2] = keypoints[:, 2, :2] + push
    keypoints[..., 2] = floor_m + rng.exponential(0.006, (count, 1))

    route = rng.random(count)
    over = route < 0.3 * np.abs(sweep) / np.pi
    keypoints[over, 0], keypoints[over, 1] = p_base_tip, keypoints[over, 2]
    keypoints[over, :2, 2] = footprint.top_m + rng.uniform(0.004, 0.02, (over.sum(), 1))
    direct = route > 0.2 + np.abs(sweep) / 2.5
    shares = np.linspace(0, 1, KEYPOINTS)[:, None]
    keypoints[direct] = keypoints[direct, 2:3] * (1 - shares) + keypoints[direct, 3:] * shares
    return keypoints
