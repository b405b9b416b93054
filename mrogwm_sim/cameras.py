"""RGB-D cameras that cast rays with Embree, so that they need no GPU and no Vulkan."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import trimesh
from embreex import mesh_construction, rtcore_scene
from jaxtyping import Float

from mrogwm_core.geometry.camera import Pinhole, look_at
from mrogwm_core.geometry.poses import Points, Pose, invert, transform
from mrogwm_core.scene.views import View
from mrogwm_sim.objects import Shape
from mrogwm_sim.table import TABLE_BOX_CENTRE_M, TABLE_BOX_HALF_M, TABLE_CENTRE_M

SCAN_CAMERA = Pinhole.from_fov(256, 256, 90.0)
ROBOT_LABEL = 255
_LIGHT_BASE = np.array([0.36, 0.48, 0.8], np.float32)


def scan_poses(start_deg: float = 0.0) -> list[Pose]:
    """T_base_camera of the benchmark's 32 views, in one turn round the table."""
    poses = []
    for i, azimuth in enumerate(np.radians(start_deg + np.arange(0, 360, 360 / 32))):
        elevation = np.radians(60 if i % 2 else 30)
        direction = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)])
        poses.append(look_at(TABLE_CENTRE_M + 0.4 * np.cos(elevation) * direction, TABLE_CENTRE_M))
    return poses


@dataclass(frozen=True)
class _Solid:
    tracer: rtcore_scene.EmbreeScene
    corners: Points
    normals: Points
    label: int
    colour: Float[np.ndarray, "3"]
    waves: Float[np.ndarray, "3 3"]  # [rad/m] of a procedural texture


def _solid(mesh: trimesh.Trimesh, label: int, colour: np.ndarray, waves: np.ndarray) -> _Solid:
    tracer = rtcore_scene.EmbreeScene()
    mesh_construction.TriangleMesh(tracer, mesh.triangles.astype(np.float32))
    corners = trimesh.bounds.corners(mesh.bounds)
    return _Solid(tracer, corners, np.array(mesh.face_normals), label, colour, waves)


class RayCaster:
    """Draws the table, the objects (labels 1, 2, ...) and then any links of the arm."""

    def __init__(self, shapes: Sequence[Shape], links: Sequence[trimesh.Trimesh] = ()) -> None:
        self._solids = []
        for label, shape in enumerate(shapes, start=1):
            rng = np.random.default_rng(zlib.crc32(shape.name.encode()))
            colour, waves = (
                rng.permutation([0.8, rng.uniform(0.2, 0.8), 0.2]),
                rng.normal(0, 90, (3, 3)),
            )
            self._solids.append(_solid(shape.mesh, label, colour, waves))
        self._solids += [_solid(m, ROBOT_LABEL, np.full(3, 0.95), np.zeros((3, 3))) for m in links]

    def render(
        self, camera: Pinhole, T_base_camera: Pose, T_base_solids: Float[np.ndarray, "solids 4 4"]
    ) -> View:
        rays = camera.rays()
        depth_m, colour = _table(rays, T_base_camera)
        labels = np.zeros(depth_m.shape, np.uint8)
        for solid, T_base_solid in zip(self._solids, T_base_solids, strict=True):
            T_solid_camera = invert(T_base_solid) @ T_base_camera
            window = _window(camera, transform(invert(T_solid_camera), solid.corners))
            size = depth_m[window].shape
            if 0 in size:
                continue
            directions = rays[window].reshape(-1, 3) @ T_solid_camera[:3, :3].T.astype(np.float32)
            origins = np.full_like(directions, T_solid_camera[:3, 3])
            # Each ray is 1 m deep, so Embree's ray parameter is the depth.
            hits = solid.tracer.run(origins, directions, output=1)
            nearer = (hits["primID"] >= 0) & (hits["tfar"] < depth_m[window].ravel())
            hit_m, mask = hits["tfar"][nearer], nearer.reshape(size)
            p_solid = origins[nearer] + directions[nearer] * hit_m[:, None]
            lit = solid.normals[hits["primID"][nearer]] @ (_LIGHT_BASE @ T_base_solid[:3, :3])
            texture = solid.colour + 0.15 * np.sin(p_solid @ solid.waves)
            depth_m[window][mask], labels[window][mask] = hit_m, solid.label
            colour[window][mask] = texture * (0.7 + 0.3 * lit[:, None])
        # Whole millimetres, as ManiSkill's cameras and real ones give.
        depth_m = np.where(np.isfinite(depth_m), np.round(depth_m, 3), np.float32(0))
        return View(camera, T_base_camera, (colour * 255).astype(np.uint8), depth_m, labels)


def _table(rays: np.ndarray, T_base_camera: Pose) -> tuple[np.ndarray, np.ndarray]:
    """The depth and colour of the empty table top."""
    x, y, z = np.tensordot(T_base_camera[:3, :3].astype(np.float32), rays, axes=(1, 2))
    eye_x, eye_y, eye_z = T_base_camera[:3, 3].tolist()
    depth_m = eye_z / np.maximum(-z, 1e-6)
    x, y = eye_x + depth_m * x, eye_y + depth_m * y
    on_table = (np.abs(x - TABLE_BOX_CENTRE_M[0]) < TABLE_BOX_HALF_M[0]) & (
        np.abs(y) < TABLE_BOX_HALF_M[1]
    )
    dark = (np.floor(x * 10).astype(np.int64) + np.floor(y * 10).astype(np.int64)) & 1
    palette = np.array([[0.16, 0.17, 0.2], [0.62, 0.55, 0.46], [0.58, 0.51, 0.42]], np.float32)
    return np.where(on_table, depth_m, np.float32(np.inf)), palette.take(on_table * (1 + dark), 0)


def _window(camera: Pinhole, corners_camera: Points) -> tuple[slice, slice]:
    """The rows and columns that a box can cover."""
    if (corners_camera[:, 2] <= 0).all():
        return slice(0), slice(0)
    if (corners_camera[:, 2] <= 0).any():
        return slice(None), slice(None)
    pixels = camera.project(corners_camera)
    left, top = np.maximum(np.floor(pixels.min(axis=0)), 0).astype(int)
    right, bottom = np.maximum(np.ceil(pixels.max(axis=0)) + 1, 0).astype(int)
    return slice(top, bottom), slice(left, right)
