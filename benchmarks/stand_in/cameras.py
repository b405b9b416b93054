"""A RealSense's and a ZED's topics, and late masks, ray-cast from the lab's true poses."""

from array import array
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rclpy
import trimesh
import tyro
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data as best_effort
from rclpy.signals import SignalHandlerOptions
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Float64MultiArray

from stand_in import bodies
from stand_in.arm import header

_WIDTH, _HEIGHT, _FOCAL, _PITCH = 640, 360, 460.0, np.radians(45)
_ARM_LABEL, _ARM_BODIES = 200, {"link4": 4, "link6": 6, "hand": 8}
_NOISE_M, _HOLES, _LATE_S = 0.002, 0.05, 0.09


class Solid(NamedTuple):
    body: int
    label: int
    corners: np.ndarray
    scene: Any

    @classmethod
    def of(cls, body: int, label: int, mesh: trimesh.Trimesh) -> "Solid":
        TriangleMesh(scene := EmbreeScene(), mesh.triangles.astype(np.float32))
        return cls(body, label, trimesh.bounds.corners(mesh.bounds), scene)


class Camera:
    def __init__(self, node: Node, side: int, frame: str, topics: list[str], scale: int) -> None:
        """`side` is the sign of its y. It publishes images `scale` times as wide as it renders."""
        self._frame, self._is_zed, self._scale = frame, frame.startswith("zed"), scale
        self._eye = np.array([0.92, 0.32 * side, 0.46])
        ahead = np.array([*np.cos(_PITCH) * np.array([-1, -side]) / 2**0.5, -np.sin(_PITCH)])
        right = np.cross(ahead, (0, 0, 1)) / np.cos(_PITCH)
        self._axes = np.column_stack([right, np.cross(ahead, right), ahead])
        self._centre = np.array([_WIDTH - 1, _HEIGHT - 1]) / 2
        pixels = np.stack(np.meshgrid(range(_WIDTH), range(_HEIGHT)), axis=2)
        rays = np.pad((pixels - self._centre) / _FOCAL, ((0, 0), (0, 0), (0, 1)), constant_values=1)
        self._rays = (rays @ self._axes.T).astype(np.float32)
        self._table_m = (bodies.TABLE_Z_M - self._eye[2]) / self._rays[..., 2]
        self._rng = rng = np.random.default_rng(side + 1)
        self._noise_m = rng.normal(0, _NOISE_M, (_HEIGHT + 64, _WIDTH)).astype(np.float32)
        self._noise_m[rng.random(self._noise_m.shape) < _HOLES] = np.nan
        quality = 10 if self._is_zed else best_effort
        kinds = (Image, Image, Image, CameraInfo)
        self._publishers = [
            node.create_publisher(k, t, quality) for k, t in zip(kinds, topics, strict=True)
        ]
        cx, cy = ((self._centre + 0.5) * scale - 0.5).tolist()
        k = [_FOCAL * scale, 0.0, cx, 0.0, _FOCAL * scale, cy, 0.0, 0.0, 1.0]
        self._info = CameraInfo(width=_WIDTH * scale, height=_HEIGHT * scale, k=k)
        self._masks: deque[tuple[float, Image]] = deque()

    def render(self, solids: list[Solid], poses: np.ndarray) -> None:
        depth_m, labels = self._table_m.astype(np.float32), np.zeros((_HEIGHT, _WIDTH), np.uint8)
        for solid in solids:
            origin, turn = (
                poses[solid.body, :3],
                Rotation.from_quat(poses[solid.body, 3:], scalar_first=True),
            )
            corners = (turn.apply(solid.corners) + origin - self._eye) @ self._axes
            pixels = corners[:, :2] / corners[:, 2:].clip(0.05) * _FOCAL + self._centre
            (left, top), (right, bottom) = (
                p.clip(0).astype(int) for p in (pixels.min(0), pixels.max(0) + 2)
            )
            box = slice(top, bottom), slice(left, right)
            if rays := self._rays[box].size:
                ways = self._rays[box].reshape(-1, 3) @ turn.as_matrix().astype(np.float32)
                eyes = np.tile(
                    turn.inv().apply(self._eye - origin).astype(np.float32), (rays // 3, 1)
                )
                hits_m = solid.scene.run(eyes, ways, query="DISTANCE").reshape(depth_m[box].shape)
                nearer = hits_m < depth_m[box]
                depth_m[box][nearer], labels[box][nearer] = hits_m[nearer], solid.label
        depth_m += self._noise_m[(row := self._rng.integers(64)) : row + _HEIGHT]
        colours = (np.arange(256)[:, None] * (97, 53, 171, 0) + 140).astype(np.uint8)
        if self._is_zed:
            pictures = (colours[:, [2, 1, 0, 3]][labels], "bgra8"), (depth_m, "32FC1")
        else:
            pictures = (
                (colours[:, :3][labels], "rgb8"),
                (np.nan_to_num(1000 * depth_m + 0.5).astype(np.uint16), "16UC1"),
            )
        self._images = [self._image(*picture) for picture in (*pictures, (labels, "mono8"))]

    def _image(self, pixels: np.ndarray, encoding: str) -> Image:
        if self._scale > 1:
            pixels = pixels.repeat(self._scale, axis=1).repeat(self._scale, axis=0)
        (height, width), data = pixels.shape[:2], array("B", pixels.tobytes())
        return Image(
            height=height, width=width, encoding=encoding, step=len(data) // height, data=data
        )

    def publish(self, time_s: float) -> None:
        (colour, depth, mask), (to_colour, to_depth, to_mask, to_info) = (
            self._images,
            self._publishers,
        )
        for publisher, message in ((to_colour, colour), (to_depth, depth), (to_info, self._info)):
            message.header = header(time_s, self._frame)
            publisher.publish(message)
        self._masks.append((time_s, mask))
        while self._masks[0][0] < time_s - _LATE_S:
            then_s, mask = self._masks.popleft()
            mask.header = header(then_s, self._frame)
            to_mask.publish(mask)


class Cameras(Node):
    def __init__(self, meshes: list[Path], render_every: int, full_load: bool) -> None:
        super().__init__("cameras")
        self._meshes, self._every, self._full_load = meshes, render_every, full_load
        self._episode, self._count = -1, 0
        real, zed = "/camera/camera", "/zed/zed_node"
        left = [
            f"{real}/color/image_raw",
            f"{real}/aligned_depth_to_color/image_raw",
            "/camera/labels",
            f"{real}/color/camera_info",
        ]
        right = [
            f"{zed}/rgb/color/rect/image",
            f"{zed}/depth/depth_registered",
            "/zed/labels",
            f"{zed}/rgb/color/rect/camera_info",
        ]
        self._cameras = [
            Camera(self, 1, "camera_color_optical_frame", left, 1 + full_load),
            Camera(self, -1, "zed_left_camera_frame_optical", right, 1 + full_load),
        ]
        self.create_subscription(Float64MultiArray, "/lab/truth", self._on_truth, 1)

    def _on_truth(self, message: Float64MultiArray) -> None:
        episode, time_s = int(message.data[0]), message.data[1]
        if episode != self._episode:
            self._episode, self._count = episode, 0
            self._solids = [
                Solid.of(_ARM_BODIES[name], _ARM_LABEL, part)
                for name, parts in bodies.ARM_PARTS.items()
                for part in parts
            ]
            for i, file in enumerate(bodies.cast(self._meshes, episode), start=1):
                self._solids.append(Solid.of(_ARM_BODIES["hand"] + i, i, bodies.centred_mesh(file)))
        fresh, self._count = self._count % self._every == 0, self._count + 1
        for camera in self._cameras:
            if fresh:
                camera.render(self._solids, np.reshape(message.data[2:], (-1, 7)))
            if fresh or self._full_load:
                camera.publish(time_s)


def main(meshes: list[Path], render_every: int, full_load: bool) -> None:
    """At full load, the last render is sent at 30 Hz and 720p."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    rclpy.spin(Cameras(meshes, render_every, full_load))


if __name__ == "__main__":
    tyro.cli(main)
