"""What a lab has in place of 32 perfect views: two cameras, noisy images and noisy poses."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import zoom
from scipy.spatial.transform import Rotation

from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.geometry.poses import Poses, make_pose
from mrogwm_core.scene.views import View
from mrogwm_sim.cameras import facing_table

FIXED_CAMERA = Pinhole.from_fov(640, 480, 70.0)
FIXED_POSES = [facing_table(azimuth_deg, 45.0, 0.6) for azimuth_deg in (-45.0, 45.0)]
_NOISE_M, _HOLES, _RAGGED_PIXELS, _RAG_PIXELS = 0.002, 0.05, 2, 8
POSE_LAG_S, _POSE_NOISE_M, _POSE_NOISE_DEG = 0.1, 0.002, 1.0


def jittered(T_base_objects: Poses, rng: np.random.Generator) -> Poses:
    """With a pose estimator's noise, in full on each axis."""
    poses = T_base_objects.reshape(-1, 4, 4)
    turns = Rotation.from_rotvec(rng.normal(0, _POSE_NOISE_DEG, (len(poses), 3)), degrees=True)
    places = rng.normal(poses[:, :3, 3], _POSE_NOISE_M)
    return make_pose(turns.as_matrix() @ poses[:, :3, :3], places).reshape(T_base_objects.shape)


class Imperfections:
    """Each image gets a random window of one large pattern, which is cheaper than new draws."""

    def __init__(self, camera: Pinhole, rng: np.random.Generator) -> None:
        self._camera, self._rng = camera, rng
        cells = np.array([camera.height, camera.width]) * 2 // _RAG_PIXELS + 1
        down, right = (zoom(rng.uniform(-1, 1, cells), _RAG_PIXELS, order=1) for _ in range(2))
        length = np.maximum(np.hypot(down, right), 1) / _RAGGED_PIXELS
        self._shifts = (np.rint(down / length) * camera.width + np.rint(right / length)).astype(
            np.int32
        )
        self._noise_m = rng.normal(0, _NOISE_M, down.shape).astype(np.float32)
        self._kept = rng.random(down.shape) > _HOLES
        self._pixels = np.arange(camera.height * camera.width, dtype=np.int32).reshape(
            camera.height, -1
        )

    def __call__(self, view: View) -> View:
        top, left = self._rng.integers((self._camera.height, self._camera.width))
        part = slice(top, top + self._camera.height), slice(left, left + self._camera.width)
        depth_m = np.round(view.depth_m + self._noise_m[part], 3) * (
            self._kept[part] & (view.depth_m > 0)
        )
        return replace(
            view,
            depth_m=depth_m,
            labels=view.labels.take(self._pixels + self._shifts[part], mode="clip"),
        )
