"""From views to a scene: find the table, gather each body's points, seed anchors and fit them."""

import copy
import math
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import torch

from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.poses import Pose, make_pose
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.scene import sightings
from mrogwm_core.scene.anchors import join, seed_anchors
from mrogwm_core.scene.clouds import Cloud, Sighting, gather_cloud
from mrogwm_core.scene.decoders import ShapeDecoders
from mrogwm_core.scene.fitting import Fit
from mrogwm_core.scene.model import ObjectModel, Scene
from mrogwm_core.scene.settings import MAX_OBJECTS, FitSettings, SceneSettings
from mrogwm_core.scene.table import find_table
from mrogwm_core.scene.views import View

MAX_TILT_DEG = 2.0
_MIN_POINTS = 8
_MAX_SIZE_M = 0.8
_Body = tuple[Cloud, list[Sighting]]


class UnseenObjectError(InputError):
    """An object that was asked for is in no view."""


def reconstruct(
    views: Iterable[View],
    labels: Mapping[str, int],
    tool: Tool,
    settings: SceneSettings,
    device: torch.device | str = "cpu",
) -> Scene:
    """`labels` names the objects. Those with no pose in any view get a frame at their centroid."""
    return Reconstruction(views, labels, tool, settings).fit(ShapeDecoders.load().to(device))


class Reconstruction:
    def __init__(
        self,
        views: Iterable[View],
        labels: Mapping[str, int],
        tool: Tool,
        settings: SceneSettings,
        may_level: bool = False,
        may_skip: bool = False,
    ) -> None:
        """A tilted table is an error, unless `may_level` lets it become the base frame.

        So is a label with next to no points, unless `may_skip` takes it for a segmenter's speck.
        """
        require(
            len(labels) <= MAX_OBJECTS, f"{len(labels)} objects exceed the limit of {MAX_OBJECTS}"
        )
        self._tool, self._settings, used = tool, settings, list(labels.values())
        self._views = [
            part for view in views if (part := sightings.compact(view, used, tool, settings))
        ]
        require(self._views, "no view shows an object with its depth")
        self.table = find_table(self._views, used)
        self.was_levelled = self.table.tilt_deg > MAX_TILT_DEG
        if self.was_levelled:
            require(
                may_level,
                f"the table is tilted by {self.table.tilt_deg:.1f}°; check the camera poses",
            )
            self._views = [view.rebased(self.table.T_table_base()) for view in self._views]
            self.table = replace(self.table, p_base=np.zeros(3), up=np.array([0.0, 0.0, 1.0]))
        self._poses: dict[str, Pose] = {}
        self._objects: list[_Body] = []
        for name, label in labels.items():
            self._add_object(name, label, needed=not may_skip)
        require(self._objects, "the views show next to nothing of any object")

    def start(self, shape: ShapeDecoders) -> Fit:
        """The objects' fit, before its first step."""
        return self._start(self._objects, shape, self._settings.fit)

    def fit(self, shape: ShapeDecoders) -> Scene:
        *_, scene = self.fitting(shape)
        assert scene
        return scene

    def fitting(self, shape: ShapeDecoders) -> Iterator[Scene | None]:
        """None after each step and then the scene, so that a caller can do other work between."""
        settings, background = self._settings.fit, self._background()
        together = background if settings.fits_background else []
        fit = self._start(self._objects + together, shape, settings)
        while fit.step():
            yield None
        objects = {
            name: fit.model(body, pose) for body, (name, pose) in enumerate(self._poses.items())
        }
        kept = fit.model(len(objects), np.eye(4)) if together else None
        if background and not together:
            kept = self._start(background, shape, settings).model(0, np.eye(4))
        tool_model = yield from self._fit_tool(shape)
        slope = math.tan(math.radians(self.table.tilt_deg))
        yield Scene(
            objects,
            float(self.table.p_base[2]),
            self._tool,
            0,
            tool_model,
            kept,
            shape.fingerprint(),
            slope,
        )

    def _add_object(self, name: str, label: int, needed: bool) -> None:
        pose, seen = sightings.of_object(self._views, label, self.table)
        cloud = self._cloud(seen)
        if len(cloud.p_body) < _MIN_POINTS:
            if needed:
                raise UnseenObjectError(f"the views show next to nothing of {name} (label {label})")
            return
        size_m = np.ptp(cloud.p_body, axis=0).max()
        require(
            size_m <= _MAX_SIZE_M,
            f"{name} (label {label}) spans {size_m:.2f} m, over the limit of {_MAX_SIZE_M} m: "
            "check its mask, the depth's unit and the camera poses",
        )
        self._poses[name] = (
            make_pose(np.eye(3), cloud.p_body.mean(axis=0)) if pose is None else pose
        )
        self._objects.append((cloud, seen))

    def _background(self) -> list[_Body]:
        p_base = np.concatenate([cloud.p_body for cloud, _ in self._objects])
        seen = sightings.of_background(self._views, p_base, self._settings)
        cloud = self._cloud(seen, coarseness=2.0)
        return [(cloud, seen)] if len(cloud.p_body) >= _MIN_POINTS else []

    def _fit_tool(self, shape: ShapeDecoders) -> Generator[None, None, ObjectModel | None]:
        """With decoders of its own, as it is one smooth shape that never changes."""
        T_base_tool, seen = sightings.of_tool(self._views, self._tool, self._settings)
        cloud, settings = self._cloud(seen, coarseness=1.5), self._settings.fit
        if len(cloud.p_body) < _MIN_POINTS:
            return None
        own = copy.deepcopy(shape).requires_grad_()
        fit = self._start([(cloud, seen)], own, replace(settings, steps=settings.steps // 3))
        while fit.step():
            yield None
        return fit.model(0, T_base_tool)

    def _cloud(self, seen: list[Sighting], coarseness: float = 1.0) -> Cloud:
        return gather_cloud(seen, 0.15 * coarseness * self._settings.anchor_m, self.table.noise_m)

    def _start(self, bodies: list[_Body], shape: ShapeDecoders, settings: FitSettings) -> Fit:
        anchor_m = self._settings.anchor_m
        anchors = join(
            [seed_anchors(cloud, body, anchor_m) for body, (cloud, _) in enumerate(bodies)]
        )
        return Fit(
            anchors, [seen for _, seen in bodies], shape, settings, anchor_m, self.table.noise_m
        )
