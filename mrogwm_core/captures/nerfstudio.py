"""nerfstudio's transforms.json, with a depth image and a label mask for each frame."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from mrogwm_core.captures import files
from mrogwm_core.captures.pixels import undistorted
from mrogwm_core.errors import require
from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.scene.settings import MAX_OBJECTS
from mrogwm_core.scene.views import View, default_name

_Row = tuple[float, float, float, float]


@dataclass(frozen=True)
class _Frame:
    """Keys at the top of the file count for every frame."""

    file_path: str
    depth_file_path: str
    mask_path: str
    transform_matrix: list[_Row]
    fl_x: float
    fl_y: float
    cx: float
    cy: float
    w: int
    h: int
    camera_model: str = "OPENCV"
    k1: float = 0.0
    k2: float = 0.0
    k3: float = 0.0
    p1: float = 0.0
    p2: float = 0.0

    @property
    def camera(self) -> Pinhole:
        # Its pixel centres are at half-integers.
        return Pinhole(self.w, self.h, self.fl_x, self.fl_y, self.cx - 0.5, self.cy - 0.5)


def read_nerfstudio(
    file: Path, max_views: int, metres_per_unit: float, name_of: Callable[[int], str | None]
) -> files.Capture:
    content, folder = files.read_json(file, dict[str, Any]), file.parent
    with files.blaming(file):
        listed = content.pop("frames", None)
        require(listed and isinstance(listed, list), "it lists no frames")
    frames, adapter = [], TypeAdapter(_Frame)
    for index, frame in files.spread(list(enumerate(listed)), max_views):
        with files.blaming(where := f"{file}, frame {index}"):
            frames.append(
                (
                    where,
                    adapter.validate_python(content | frame if isinstance(frame, dict) else frame),
                )
            )

    def path(name: str) -> Path:
        return folder / PureWindowsPath(name).as_posix()

    def view(where: str, frame: _Frame) -> View:
        with files.blaming(where):
            require(
                frame.camera_model in ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE"),
                f"{frame.camera_model} cameras are not supported",
            )
            T, camera = np.array(frame.transform_matrix), frame.camera
            whole = len(T) == 3 or (len(T) == 4 and np.allclose(T[3], (0, 0, 0, 1)))
            require(whole, "transform_matrix is not rigid: its last row must be 0, 0, 0, 1")
            # OpenGL's y and z are the reverse of ours.
            T_base_camera = files.rigid(T[:3, :3] * (1, -1, -1), T[:3, 3], "transform_matrix")
            rgb = files.read_rgb(path(frame.file_path), camera)
            labels = files.read_labels(path(frame.mask_path), camera)
            depth_m = files.read_depth_m(path(frame.depth_file_path), camera, metres_per_unit)
            return undistorted(
                View(camera, T_base_camera, rgb, depth_m, labels),
                (frame.k1, frame.k2, frame.p1, frame.p2, frame.k3),
            )

    used: set[int] = set()
    for where, frame in frames:
        with files.blaming(where):
            used.update(np.unique(files.read_labels(path(frame.mask_path), frame.camera)).tolist())
            require(
                len(used) <= MAX_OBJECTS + 2,
                f"the masks have over {MAX_OBJECTS} labels; are their edges smoothed?",
            )
    named = {name: label for label in sorted(used) if (name := name_of(label))}
    # A black and white mask shows one object, though 255 is otherwise the robot.
    binary = {default_name(1): 255} if used - {0} == {255} else {}
    return files.Capture((view(*frame) for frame in frames), named or binary)
