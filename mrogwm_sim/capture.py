"""The benchmark's capture of a layout, and the scene that is fitted to it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.reconstruction import reconstruct
from mrogwm_core.scene.settings import SceneSettings
from mrogwm_core.scene.views import View, default_name
from mrogwm_sim.cameras import SCAN_CAMERA, RayCaster, scan_poses
from mrogwm_sim.objects import Shape
from mrogwm_sim.sensors import FIXED_CAMERA, FIXED_POSES, Imperfections
from mrogwm_sim.world import TOOL, ObjectPoses

# 32 perfect views; the same with a real sensor's faults; two fixed cameras with those faults.
Conditions = Literal["nominal", "noisy", "field"]


def capture(
    shapes: Sequence[Shape], T_base_objects: ObjectPoses, conditions: Conditions = "nominal"
) -> list[View]:
    camera, poses = (
        (FIXED_CAMERA, FIXED_POSES) if conditions == "field" else (SCAN_CAMERA, scan_poses())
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
    shapes: Sequence[Shape], T_base_objects: ObjectPoses, conditions: Conditions = "nominal"
) -> Scene:
    return reconstruct(
        capture(shapes, T_base_objects, conditions), numbered(len(shapes)), TOOL, SceneSettings()
    )
