"""Keeps, from a stream of views, those that show something new."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import torch

from mrogwm_core.geometry.poses import Pose, displacement
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.scene.decoders import ShapeDecoders
from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.reconstruction import Reconstruction
from mrogwm_core.scene.settings import SceneSettings
from mrogwm_core.scene.sightings import compact
from mrogwm_core.scene.views import View

_MOVED = 0.008, 0.07  # [m] and [rad]: beyond a pose estimator's noise
_DISTINCT = 0.02, 0.09


class Scan:
    """The views that a scene is fitted to: its first ones, and the latest of those that follow."""

    def __init__(self, tool: Tool, settings: SceneSettings) -> None:
        self._tool, self._settings, self._sieve = tool, settings, Sieve()
        self._views: list[View] = []
        self._fitted: dict[int, Pose] | None = None  # where the objects were at the last fit
        self.labels: dict[str, int] = {}
        self.new_views = 0  # since the last fit

    def add(self, view: View, labels: Mapping[str, int]) -> None:
        """After the first fit, a view counts only for the objects that have clearly moved."""
        view = self._sieve.steadied(view)
        if self._fitted is None:
            self.labels = dict(sorted({**self.labels, **labels}.items(), key=lambda item: item[1]))
        else:
            # One that was only nudged cannot be told from jitter, and would be smeared.
            moved = {
                label: view.T_base_objects[label]
                for label in self._moved() & view.T_base_objects.keys()
            }
            if not moved:
                return
            view = replace(view, T_base_objects=moved)
        part = compact(view, list(self.labels.values()), self._tool, self._settings)
        if part and self._sieve.is_new(part):
            self.new_views += 1
            self._views.append(part)
            first = self._settings.views
            del self._views[first : -max(2 * first, 12)]

    def fitting(self, device: torch.device) -> Iterator[Scene | None]:
        """As `Reconstruction.fitting`. It may be abandoned."""
        job = Reconstruction(
            self._views, self.labels, self._tool, self._settings, may_skip=self._fitted is None
        )
        for scene in job.fitting(ShapeDecoders.load().to(device)):
            if scene:
                self._adopt(scene)
            yield scene

    def _moved(self) -> set[int]:
        now = self._sieve.T_base_objects
        return {
            label
            for label, pose in (self._fitted or {}).items()
            if not _near(pose, now[label], _DISTINCT)
        }

    def _adopt(self, scene: Scene) -> None:
        self.labels, self.new_views = {name: self.labels[name] for name in scene.objects}, 0
        # An object that came without a pose has a frame now, which later fits must keep.
        given = {self.labels[name]: model.T_base_object for name, model in scene.objects.items()}
        chosen = {label: T for label, T in given.items() if label not in self._sieve.T_base_objects}
        self._views = [
            replace(view, T_base_objects={**chosen, **view.T_base_objects}) for view in self._views
        ]
        self._sieve.assume(chosen)
        self._fitted = {label: self._sieve.T_base_objects[label] for label in given}


class Sieve:
    def __init__(self) -> None:
        self.T_base_objects: dict[int, Pose] = {}  # where each was last seen to move to
        self._passed: list[tuple[Pose, dict[int, Pose]]] = []

    def assume(self, T_base_objects: Mapping[int, Pose]) -> None:
        """These objects came without poses, and were here all along."""
        for poses in (self.T_base_objects, *(poses for _, poses in self._passed)):
            poses.update(T_base_objects)

    def steadied(self, view: View) -> View:
        """With the poses that only jitter held still, as jitter would smear the fit."""
        for label, pose in view.T_base_objects.items():
            if label not in self.T_base_objects or not _near(
                self.T_base_objects[label], pose, _MOVED
            ):
                self.T_base_objects[label] = pose
        return replace(
            view,
            T_base_objects={label: self.T_base_objects[label] for label in view.T_base_objects},
        )

    def is_new(self, view: View) -> bool:
        """Whether the camera or an object is somewhere new. A view that is, is remembered."""
        poses = {**self.T_base_objects, **view.T_base_objects}
        for T_base_camera, old in reversed(self._passed):
            pairs = [
                (T_base_camera, view.T_base_camera),
                *((old[k], poses[k]) for k in old.keys() & poses.keys()),
            ]
            if all(_near(*pair, _DISTINCT) for pair in pairs):
                return False
        self._passed = [*self._passed[-999:], (view.T_base_camera, poses)]
        return True


def _near(T_base_a: Pose, T_base_b: Pose, limits: tuple[float, float]) -> bool:
    return bool(np.less(displacement(T_base_a, T_base_b), limits).all())
