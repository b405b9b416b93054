"""To and from camera messages, with NumPy alone, since cv_bridge breaks under NumPy 2."""

import array
from collections.abc import Collection

import numpy as np
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from mrogwm_core.errors import require
from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.scene.settings import MAX_IMAGE_PIXELS

# An encoding's type, its number of channels, and which of them we use.
_ENCODINGS: dict[str, tuple[str, int, int | list[int]]] = {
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
_MAX_MEDIAN_DEPTH_M = 20.0


def to_image(header: Header, pixels: np.ndarray, encoding: str) -> Image:
    rows = pixels.astype(f"<{_ENCODINGS[encoding][0]}")
    height, width = rows.shape[:2]
    data = array.array("B", rows.tobytes())
    return Image(
        header=header, height=height, width=width, encoding=encoding, step=rows[0].nbytes, data=data
    )


def to_camera_info(header: Header, camera: Pinhole) -> CameraInfo:
    k = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1.0]])
    return CameraInfo(
        header=header,
        width=camera.width,
        height=camera.height,
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=k.ravel(),
        r=np.eye(3).ravel(),
        p=np.pad(k, ((0, 0), (0, 1))).ravel(),
    )


def from_camera_info(message: CameraInfo) -> Pinhole:
    require(not np.any(message.d), "the camera has lens distortion; publish rectified images")
    fx, _, cx, _, fy, cy, *_ = message.k.tolist()
    return Pinhole(message.width, message.height, fx, fy, cx, cy)


def rgb_from(message: Image) -> np.ndarray:
    return _pixels(message, ("rgb8", "bgr8", "rgba8", "bgra8"), "colour")


def labels_from(message: Image) -> np.ndarray:
    return _pixels(message, ("mono8", "8UC1", "mono16", "16UC1", "32SC1"), "mask")


def depth_m_from(message: Image) -> np.ndarray:
    """Integers are millimetres and floats are metres (REP 118). Invalid pixels become 0."""
    raw = _pixels(message, ("16UC1", "mono16", "32FC1"), "depth")
    in_mm = raw.dtype.kind == "u"
    valid = (raw > 0) & (raw < (65535 if in_mm else np.inf))
    depth_m = np.where(valid, raw, 0).astype(np.float32) / np.float32(1000 if in_mm else 1)
    require(valid.any(), "the depth image has no valid pixel")
    median_m = np.median(depth_m[valid])
    require(
        0.02 < median_m < _MAX_MEDIAN_DEPTH_M,
        f"the median depth is {median_m:.4g} m. Check the unit: 32FC1 is metres, 16UC1 millimetres",
    )
    return depth_m


def _pixels(message: Image, allowed: Collection[str], role: str) -> np.ndarray:
    height, width, step = message.height, message.width, message.step
    require(
        message.encoding in allowed,
        f"the {role} image is '{message.encoding}', not one of {', '.join(allowed)}",
    )
    require(
        0 < height * width <= MAX_IMAGE_PIXELS,
        f"the {role} image is {width} x {height}; the limit is {MAX_IMAGE_PIXELS} pixels",
    )
    kind, channels, used = _ENCODINGS[message.encoding]
    dtype = np.dtype(f"{'>' if message.is_bigendian else '<'}{kind}")
    row_bytes = width * channels * dtype.itemsize
    require(
        row_bytes <= step and len(message.data) == height * step,
        f"the {role} image's {len(message.data)} bytes do not make {height} rows of {width} pixels",
    )
    rows = np.frombuffer(message.data, np.uint8).reshape(height, step)[:, :row_bytes]
    return rows.view(dtype).reshape(height, width, channels)[..., used].astype(kind)
