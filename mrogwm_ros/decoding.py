"""Reads sensor messages by their fields, so that rclpy's and a bag's serve alike.

Images need only NumPy, since cv_bridge breaks under NumPy 2.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from mrogwm_core.captures.pixels import Distortion, depth_in_metres
from mrogwm_core.errors import require
from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.geometry.poses import Pose, pose_from_xyzw
from mrogwm_core.scene.settings import MAX_IMAGE_PIXELS

# An encoding's type, its number of channels, and which of them we use.
ENCODINGS: dict[str, tuple[str, int, int | list[int]]] = {
    "rgb8": ("u1", 3, [0, 1, 2]),
    "bgr8": ("u1", 3, [2, 1, 0]),
    "rgba8": ("u1", 4, [0, 1, 2]),
    "bgra8": ("u1", 4, [2, 1, 0]),
    "mono8": ("u1", 1, 0),
    "8UC1": ("u1", 1, 0),
    "mono16": ("u2", 1, 0),
    "16UC1": ("u2", 1, 0),
    "32SC1": ("i4", 1, 0),
    "32FC1": ("f4", 1, 0),
}


def seconds(stamp: Any) -> float:
    return stamp.sec + 1e-9 * stamp.nanosec


def require_frame(header: Any, frame: str) -> None:
    require(
        header.frame_id in ("", frame),
        f"it is in the frame '{header.frame_id}', but must be in the base frame '{frame}'",
    )


def from_pose_stamped(message: Any, frame: str) -> Pose:
    require_frame(message.header, frame)
    return from_pose(message.pose)


def from_pose(pose: Any) -> Pose:
    p, q = pose.position, pose.orientation
    return pose_from_xyzw(np.array([p.x, p.y, p.z]), np.array([q.x, q.y, q.z, q.w]))


def from_camera_info(message: Any) -> tuple[Pinhole, Distortion]:
    require(
        not np.any(message.d) or message.distortion_model in ("plumb_bob", "rational_polynomial"),
        f"the lens model '{message.distortion_model}' is not supported; publish rectified images",
    )
    fx, _, cx, _, fy, cy, *_ = message.k.tolist()
    return Pinhole(message.width, message.height, fx, fy, cx, cy), tuple(message.d)


def rgb_from(message: Any) -> np.ndarray:
    return _pixels(message, ("rgb8", "bgr8", "rgba8", "bgra8"), "colour")


def labels_from(message: Any) -> np.ndarray:
    return _pixels(message, ("mono8", "8UC1", "mono16", "16UC1", "32SC1"), "mask")


def depth_m_from(message: Any) -> np.ndarray:
    """Integers are millimetres and floats are metres (REP 118). Invalid pixels become 0."""
    raw = _pixels(message, ("16UC1", "mono16", "32FC1"), "depth")
    return depth_in_metres(raw, 0.001 if raw.dtype.kind == "u" else 1.0)


def require_size(image: Any) -> None:
    require(
        0 < image.height * image.width <= MAX_IMAGE_PIXELS
        and len(image.data) <= 5 * MAX_IMAGE_PIXELS,
        f"the image is {image.width} x {image.height}; the limit is {MAX_IMAGE_PIXELS} pixels",
    )


def _pixels(message: Any, allowed: Collection[str], role: str) -> np.ndarray:
    height, width, step = message.height, message.width, message.step
    require(
        message.encoding in allowed,
        f"the {role} image is '{message.encoding}', not one of {', '.join(allowed)}",
    )
    require_size(message)
    kind, channels, used = ENCODINGS[message.encoding]
    dtype = np.dtype(f"{'>' if message.is_bigendian else '<'}{kind}")
    row_bytes = width * channels * dtype.itemsize
    require(
        row_bytes <= step and len(message.data) == height * step,
        f"the {role} image's {len(message.data)} bytes do not make {height} rows of {width} pixels",
    )
    rows = np.frombuffer(message.data, np.uint8).reshape(height, step)[:, :row_bytes]
    return rows.view(dtype).reshape(height, width, channels)[..., used].astype(kind)
