"""One posed RGB-D image with its mask."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from mrogwm_core.errors import require
from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.geometry.poses import Pose, transform

BACKGROUND = 0
Mask = Bool[np.ndarray, "height width"]


def default_name(label: int) -> str:
    return f"object_{label}"


@dataclass(frozen=True)
class View:
    camera: Pinhole
    T_base_camera: Pose
    rgb: UInt8[np.ndarray, "height width 3"]
    depth_m: Float[np.ndarray, "height width"]  # along the optical axis; 0 where unknown
    labels: Int[np.ndarray, "height width"]
    T_base_objects: Mapping[int, Pose] = field(default_factory=dict)  # by label, where known
    T_base_tool: Pose | None = None

    def __post_init__(self) -> None:
        size = (self.camera.height, self.camera.width)
        for name, image in (("colour", self.rgb), ("depth", self.depth_m), ("mask", self.labels)):
            require(
                image.shape[:2] == size,
                f"the {name} image has {image.shape[:2]} rows and columns, but the camera {size}",
            )

    def p_base(self, mask: Mask) -> Float[np.ndarray, "points 3"]:
        return self.p_base_at(np.flatnonzero(mask))

    def p_base_at(self, pixels: Int[np.ndarray, "points"]) -> Float[np.ndarray, "points 3"]:
        """`pixels` count along the rows."""
        camera, (rows, columns) = self.camera, np.divmod(pixels, self.camera.width)
        z = self.depth_m[rows, columns]
        p_camera = np.column_stack(
            [(columns - camera.cx) / camera.fx * z, (rows - camera.cy) / camera.fy * z, z]
        )
        return transform(self.T_base_camera, p_camera)

    def cropped(self, rows: slice, columns: slice) -> Self:
        """A copy, so that the whole image can be freed."""
        rgb, depth_m, labels = (
            image[rows, columns].copy() for image in (self.rgb, self.depth_m, self.labels)
        )
        return replace(
            self, camera=self.camera.cropped(rows, columns), rgb=rgb, depth_m=depth_m, labels=labels
        )

    def rebased(self, T_new_base: Pose) -> Self:
        return replace(
            self,
            T_base_camera=T_new_base @ self.T_base_camera,
            T_base_objects={label: T_new_base @ T for label, T in self.T_base_objects.items()},
            T_base_tool=None if self.T_base_tool is None else T_new_base @ self.T_base_tool,
        )


def window(mask: Mask, margin_pixels: int, stride: int = 1) -> tuple[slice, slice]:
    """The rows and columns round a mask that is not empty."""
    rows, columns = (
        slice(max(used[0] - margin_pixels, 0), used[-1] + margin_pixels + 1, stride)
        for used in (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    )
    return rows, columns
