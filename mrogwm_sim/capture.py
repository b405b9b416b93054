"""The benchmark's capture of a layout, and the scene that is fitted to it."""

from collections.abc import Sequence

from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.reconstruction import Sighting, reconstruct
from mrogwm_core.scene.settings import SceneSettings
from mrogwm_core.scene.views import default_name
from mrogwm_sim.cameras import SCAN_CAMERA, RayCaster, scan_poses
from mrogwm_sim.objects import Shape
from mrogwm_sim.world import TOOL, ObjectPoses


def scan(shapes: Sequence[Shape], T_base_objects: ObjectPoses, settings: SceneSettings) -> Scene:
    """Objects are named by their labels, so that nothing downstream learns what they are."""
    caster = RayCaster(shapes)
    views = [caster.render(SCAN_CAMERA, pose, T_base_objects) for pose in scan_poses()]
    objects = {default_name(n): Sighting(n, pose) for n, pose in enumerate(T_base_objects, start=1)}
    return reconstruct(views, objects, TOOL, settings)
