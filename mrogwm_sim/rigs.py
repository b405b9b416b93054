"""The cameras that watch a live simulation."""

from itertools import cycle

import numpy as np

from mrogwm_core.scene.views import View
from mrogwm_sim.cameras import ROBOT_LABEL, SCAN_CAMERA, RayCaster, scan_poses
from mrogwm_sim.maniskill_cameras import ManiSkillCameras
from mrogwm_sim.sensors import FIXED_CAMERA, FIXED_POSES, Imperfections
from mrogwm_sim.world import World


class Rig:
    """Two noisy fixed cameras, or one perfect one that goes round the table."""

    def __init__(self, world: World, fixed: bool, maniskill: bool, seed: int) -> None:
        self._world, self._camera = world, FIXED_CAMERA if fixed else SCAN_CAMERA
        solids = world.shapes, world.link_meshes()
        self._renderer = (
            ManiSkillCameras(*solids, self._camera) if maniskill else RayCaster(*solids)
        )
        self._spoil = Imperfections(self._camera, np.random.default_rng(seed)) if fixed else None
        # Each turn is a little ahead of the last, to make up for views that the arm blocks.
        self._orbit = cycle([*scan_poses(), *scan_poses(7.5), *scan_poses(15.0)])
        self.cameras = len(FIXED_POSES) if fixed else 1

    def look(self) -> list[View]:
        """A view per camera, or none while the orbit passes through the arm."""
        solids = self._world.T_base_solids()
        if self._spoil:
            return [
                self._spoil(self._renderer.render(self._camera, pose, solids, whole_arm=False))
                for pose in FIXED_POSES
            ]
        view = self._renderer.render(self._camera, next(self._orbit), solids)
        return [view] if (view.labels == ROBOT_LABEL).mean() < 0.5 else []
