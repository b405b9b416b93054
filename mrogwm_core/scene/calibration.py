"""Whether a camera's pose agrees with those of the objects that it sees."""

from collections.abc import Mapping

import numpy as np

from mrogwm_core.geometry.poses import invert, transform
from mrogwm_core.scene.views import View

_SLACK_M, _FEWEST_PIXELS = 0.015, 30
# Along the image's axes alone, a long object that lies askew would hide an error of its own length.
_ACROSS = np.array([[np.cos(a), np.sin(a)] for a in np.linspace(0, np.pi, 8, endpoint=False)])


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
        offsets = points - origin
        along_m = np.column_stack([offsets[:, :2] @ _ACROSS.T, offsets[:, 2]])
        low, high = np.quantile(along_m, [0.02, 0.98], axis=0)
        high[-1] += (high - low)[:-1].max()
        outside_m = np.maximum(low, -high).clip(0)
        miss_m = float(np.hypot(outside_m[:-1].max(), outside_m[-1]))
        if miss_m > _SLACK_M:
            misses_m[name] = miss_m
    return misses_m
