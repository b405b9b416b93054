"""One posed RGB-D image with its mask."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from mrogwm_core.errors import require
from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.geometry.poses import Pose, transform

BACKGROUND = 0


def default_name(label: int) -> str:
    return f"object_{label}"


@dataclass(frozen=True)
class View:
    camera: Pinhole
    T_base_camera: Pose
    rgb: UInt8[np.ndarray, "height width 3"]
    depth_m: Float[np.ndarray, "height width"]  # along the optical axis; 0 where unknown
    labels: Int[np.ndarray, "height width"]

    def __post_init__(self) -> None:
        size = (self.camera.height, self.camera.width)
        for name, image in (("colour", self.rgb), ("depth", self.depth_m), ("mask", self.labels)):
            require(
                image.shape[:2] == size,
                f"the {name} image has {image.shape[:2]} rows and columns, but the camera {size}",
            )

    def p_base(self, mask: Bool[np.ndarray, "height width"]) -> Float[np.ndarray, "points 3"]:
        return transform(self.T_base_camera, self.camera.rays()[mask] * self.depth_m[mask, None])

    def cropped(self, rows: slice, columns: slice) -> Self:
        images = (image[rows, columns] for image in (self.rgb, self.depth_m, self.labels))
        return type(self)(self.camera.cropped(rows, columns), self.T_base_camera, *images)
