"""Raw camera images, made into what a view holds, whether they came from a file or a topic."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from jaxtyping import Float

from mrogwm_core.errors import require
from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.scene.views import View

Distortion = tuple[float, ...]  # OpenCV's order: k1, k2, p1, p2, k3, k4, k5, k6, or its start
_NEAREST_M, _FURTHEST_M = 0.02, 3.5  # a tenth of an image must be within each


def depth_in_metres(raw: np.ndarray, metres_per_unit: float) -> Float[np.ndarray, "height width"]:
    """Invalid pixels become 0."""
    valid = (raw > 0) & (raw < (65535 if raw.dtype.kind in "ui" else np.inf))
    depth_m = np.where(valid, raw, 0).astype(np.float32) * np.float32(metres_per_unit)
    measured_m = depth_m[valid]
    require(len(measured_m), "the depth image has no valid pixel")
    near_m, far_m = np.quantile(measured_m[:: len(measured_m) // 1000 + 1], [0.1, 0.9])
    require(
        far_m > _NEAREST_M and near_m < _FURTHEST_M,
        f"it spans {near_m:.4g} to {far_m:.4g} m, at {metres_per_unit:g} m a unit. "
        "Check the depth's unit",
    )
    return depth_m


def undistorted(view: View, distortion: Distortion) -> View:
    """By nearest pixels, since labels and depth edges must never be blended."""
    if not any(distortion):
        return view
    require(
        len(distortion) <= 8 and np.isfinite(distortion).all(),
        f"the lens distortion {distortion} is not supported",
    )
    rows, columns, inside = _sources(view.camera, distortion)
    rgb, depth_m, labels = (image[rows, columns] for image in (view.rgb, view.depth_m, view.labels))
    return replace(view, rgb=rgb, depth_m=depth_m * inside, labels=labels * inside)


@lru_cache(8)
def _sources(camera: Pinhole, distortion: Distortion) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    k1, k2, p1, p2, k3, k4, k5, k6 = (*distortion, *[0.0] * 8)[:8]
    x, y, _ = np.moveaxis(camera.rays(), 2, 0)
    r2 = x * x + y * y
    radial = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
    bent_x = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    bent_y = y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
    rows = np.rint(bent_y * camera.fy + camera.cy)
    columns = np.rint(bent_x * camera.fx + camera.cx)
    inside = (rows >= 0) & (rows < camera.height) & (columns >= 0) & (columns < camera.width)
    return np.where(inside, rows, 0).astype(int), np.where(inside, columns, 0).astype(int), inside
