"""The benchmark's capture of a layout, and the scene that is fitted to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Pose
from mrogwm_core.scene.decoders import ShapeDecoders
from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.reconstruction import Reconstruction
from mrogwm_core.scene.settings import SceneSettings
from mrogwm_core.scene.views import View, default_name
from mrogwm_sim.cameras import SCAN_CAMERA, RayCaster, scan_poses
from mrogwm_sim.objects import Shape
from mrogwm_sim.sensors import FIXED_CAMERA, FIXED_POSES, Imperfections
from mrogwm_sim.world import TOOL, ObjectPoses

# 32 perfect views; the same with a real sensor's faults; two fixed cameras with those faults.
Conditions = Literal["nominal", "noisy", "field"]


@dataclass(frozen=True)
class ScanSetup:
    """The benchmark's scan, or that of one of the paper's ablations."""

    anchor_m: float = SceneSettings.anchor_m
    azimuths_deg: float = 360.0  # that the views span

    def __post_init__(self) -> None:
        require(0 < self.azimuths_deg <= 360, "The views must span 0 to 360°.")
        self.settings()

    def settings(self) -> SceneSettings:
        return SceneSettings(anchor_m=self.anchor_m)


_USUAL = ScanSetup()


def capture(
    shapes: Sequence[Shape],
    T_base_objects: ObjectPoses,
    conditions: Conditions = "nominal",
    poses: Sequence[Pose] | None = None,
) -> list[View]:
    """`poses` are those of a moving camera, in place of the usual 32."""
    camera, poses = (
        (FIXED_CAMERA, FIXED_POSES)
        if conditions == "field"
        else (SCAN_CAMERA, poses or scan_poses())
    )
    caster, known = RayCaster(shapes), dict(enumerate(T_base_objects, start=1))
    views = [
        replace(caster.render(camera, pose, T_base_objects), T_base_objects=known) for pose in poses
    ]
    if conditions == "nominal":
        return views
    rng = np.random.default_rng(np.frombuffer(T_base_objects.tobytes(), np.uint32))
    return list(map(Imperfections(camera, rng), views))


def numbered(count: int) -> dict[str, int]:
    """Objects are named by their labels, so that nothing downstream learns what they are."""
    return {default_name(label): label for label in range(1, count + 1)}


def scan(
    shapes: Sequence[Shape],
    T_base_objects: ObjectPoses,
    conditions: Conditions = "nominal",
    setup: ScanSetup = _USUAL,
    may_skip: bool = False,
) -> Scene:
    """With `may_skip`, an object that no view shows is left out, as the scene node does."""
    views = capture(shapes, T_base_objects, conditions, scan_poses(span_deg=setup.azimuths_deg))
    scanned = Reconstruction(
        views, numbered(len(shapes)), TOOL, setup.settings(), may_skip=may_skip
    )
    return scanned.fit(ShapeDecoders.load())
