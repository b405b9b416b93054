"""RGB-D cameras that cast rays with Embree, so that they need no GPU and no Vulkan."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import trimesh
from embreex import mesh_construction, rtcore_scene
from jaxtyping import Float

from mrogwm_core.geometry.camera import Pinhole, look_at
from mrogwm_core.geometry.poses import Points, Pose, invert, transform
from mrogwm_core.scene.views import View, window
from mrogwm_sim.objects import Shape
from mrogwm_sim.table import TABLE_BOX_CENTRE_M, TABLE_BOX_HALF_M, TABLE_CENTRE_M

SCAN_CAMERA = Pinhole.from_fov(256, 256, 90.0)
ROBOT_LABEL = 255
_LIGHT_BASE = np.array([0.36, 0.48, 0.8], np.float32)


def facing_table(azimuth_deg: float, elevation_deg: float, distance_m: float) -> Pose:
    """T_base_camera. At azimuth 0, the camera looks back toward the robot."""
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    direction = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)])
    return look_at(TABLE_CENTRE_M + distance_m * np.cos(elevation) * direction, TABLE_CENTRE_M)


def scan_poses(start_deg: float = 0.0, span_deg: float = 360.0) -> list[Pose]:
    """The benchmark's 32 views, in one turn round the table."""
    return [
        facing_table(start_deg + i * span_deg / 32, 60 if i % 2 else 30, 0.4) for i in range(32)
    ]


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

    def __init__(
        self, shapes: Sequence[Shape], links: Sequence[trimesh.Trimesh] = (), exact: bool = False
    ) -> None:
        """Unless `exact`, depth is in whole millimetres, as real cameras' is."""
        self._decimals = 6 if exact else 3
        self._solids, self._objects = [], len(shapes)
        for label, shape in enumerate(shapes, start=1):
            rng = np.random.default_rng(zlib.crc32(shape.name.encode()))
            colour = rng.permutation([0.8, rng.uniform(0.2, 0.8), 0.2])
            waves = rng.normal(0, 90, (3, 3))
            self._solids.append(_solid(shape.mesh, label, colour, waves))
        self._solids += [_solid(m, ROBOT_LABEL, np.full(3, 0.95), np.zeros((3, 3))) for m in links]

    def render(
        self,
        camera: Pinhole,
        T_base_camera: Pose,
        T_base_solids: Float[np.ndarray, "solids 4 4"],
        whole_arm: bool = True,
    ) -> View:
        """Without `whole_arm`, the arm is drawn only near the objects, which is much faster."""
        rays, *empty = _empty_table(camera, T_base_camera.tobytes())
        depth_m, rgb = (image.copy() for image in empty)
        labels = np.zeros(depth_m.shape, np.uint8)
        limits = (slice(0, camera.height), slice(0, camera.width))
        for i, (solid, T_base_solid) in enumerate(zip(self._solids, T_base_solids, strict=True)):
            if i == self._objects and not whole_arm:
                limits = window(labels > 0, margin_pixels=4) if labels.any() else (slice(0, 0),) * 2
            T_solid_camera = invert(T_base_solid) @ T_base_camera
            part = _covered(camera, transform(invert(T_solid_camera), solid.corners), limits)
            size = depth_m[part].shape
            if 0 in size:
                continue
            directions = rays[part].reshape(-1, 3) @ T_solid_camera[:3, :3].T.astype(np.float32)
            origins = np.full_like(directions, T_solid_camera[:3, 3])
            # Each ray is 1 m deep, so Embree's ray parameter is the depth.
            hits = solid.tracer.run(origins, directions, output=1)
            nearer = (hits["primID"] >= 0) & (hits["tfar"] < depth_m[part].ravel())
            hit_m, mask = hits["tfar"][nearer], nearer.reshape(size)
            p_solid = origins[nearer] + directions[nearer] * hit_m[:, None]
            lit = solid.normals[hits["primID"][nearer]] @ (_LIGHT_BASE @ T_base_solid[:3, :3])
            texture = solid.colour + 0.15 * np.sin(p_solid @ solid.waves)
            depth_m[part][mask], labels[part][mask] = hit_m, solid.label
            rgb[part][mask] = 255 * (texture * (0.7 + 0.3 * lit[:, None])).clip(0, 1)
        depth_m = np.where(np.isfinite(depth_m), np.round(depth_m, self._decimals), np.float32(0))
        return View(camera, T_base_camera, rgb, depth_m, labels)


@lru_cache(4)
def _empty_table(camera: Pinhole, pose: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rays, and the depth and colour of the table top."""
    rays, T_base_camera = camera.rays(), np.frombuffer(pose).reshape(4, 4)
    x, y, z = np.tensordot(T_base_camera[:3, :3].astype(np.float32), rays, axes=(1, 2))
    eye_x, eye_y, eye_z = T_base_camera[:3, 3].tolist()
    depth_m = eye_z / np.maximum(-z, 1e-6)
    x, y = eye_x + depth_m * x, eye_y + depth_m * y
    on_table = (np.abs(x - TABLE_BOX_CENTRE_M[0]) < TABLE_BOX_HALF_M[0]) & (
        np.abs(y) < TABLE_BOX_HALF_M[1]
    )
    dark = (np.floor(x * 10).astype(np.int64) + np.floor(y * 10).astype(np.int64)) & 1
    palette = np.array([[0.16, 0.17, 0.2], [0.62, 0.55, 0.46], [0.58, 0.51, 0.42]], np.float32)
    rgb = (255 * palette).astype(np.uint8).take(on_table * (1 + dark), 0)
    return rays, np.where(on_table, depth_m, np.float32(np.inf)), rgb


def _covered(
    camera: Pinhole, corners_camera: Points, limits: tuple[slice, slice]
) -> tuple[slice, slice]:
    """The rows and columns that a box can cover."""
    if (corners_camera[:, 2] <= 0).all():
        return slice(0), slice(0)
    if (corners_camera[:, 2] <= 0).any():
        return limits
    pixels = camera.project(corners_camera)
    rows, columns = limits
    bounds = (columns.start, rows.start), (columns.stop, rows.stop)
    left, top = np.floor(pixels.min(axis=0)).clip(*bounds).astype(int)
    right, bottom = (np.ceil(pixels.max(axis=0)) + 1).clip(*bounds).astype(int)
    return slice(top, bottom), slice(left, right)
