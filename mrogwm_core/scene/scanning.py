"""Gathers views of a still scene until there are enough different ones."""

from collections.abc import Mapping

import numpy as np

from mrogwm_core.geometry.poses import Pose, displacement
from mrogwm_core.scene.reconstruction import Sighting
from mrogwm_core.scene.views import View

_MOVED_M, _TURNED_RAD = 0.01, 0.1  # beyond a tracker's noise
_DISTINCT_M, _DISTINCT_RAD = 0.02, 0.09


class Scan:
    def __init__(self) -> None:
        self.views: list[View] = []
        self.objects: dict[str, Sighting] = {}

    def add(self, view: View, seen: Mapping[str, Sighting]) -> None:
        """Starts again if an object has moved, since the earlier views would then smear it."""
        if not all(
            _near(self.objects[name].T_base_object, seen[name].T_base_object, _MOVED_M, _TURNED_RAD)
            for name in seen.keys() & self.objects.keys()
        ):
            self.views, self.objects = [], {}
        if not any(
            _near(old.T_base_camera, view.T_base_camera, _DISTINCT_M, _DISTINCT_RAD)
            for old in self.views
        ):
            self.views.append(view)
            self.objects = dict(
                sorted({**seen, **self.objects}.items(), key=lambda item: item[1].label)
            )


def _near(T_base_a: Pose, T_base_b: Pose, distance_m: float, angle_rad: float) -> bool:
    return bool(np.less(displacement(T_base_a, T_base_b), (distance_m, angle_rad)).all())
