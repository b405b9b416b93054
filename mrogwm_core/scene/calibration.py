"""Whether a camera's pose agrees with those of the objects that it sees."""

from collections.abc import Mapping

import numpy as np

from mrogwm_core.geometry.poses import invert, transform
from mrogwm_core.scene.views import View

_SLACK_M, _FEWEST_PIXELS = 0.015, 30


def disagreements(view: View, labels: Mapping[str, int]) -> dict[str, float]:
    """How far each origin is from its object's pixels and from what they hide, if that is far."""
    misses_m, T_camera_base = {}, invert(view.T_base_camera)
    for name, label in labels.items():
        mask = (view.labels == label) & (view.depth_m > 0)
        if label not in view.T_base_objects or mask.sum() < _FEWEST_PIXELS:
            continue
        points = transform(T_camera_base, view.p_base(mask))
        origin = transform(T_camera_base, view.T_base_objects[label][:3, 3])
        points[:, :2] *= origin[2] / points[:, 2:]  # across, at the origin's depth
        low, high = np.quantile(points, [0.02, 0.98], axis=0)
        high[2] += (high - low)[:2].max()
        miss_m = float(np.linalg.norm(origin - origin.clip(low, high)))
        if miss_m > _SLACK_M:
            misses_m[name] = miss_m
    return misses_m
