"""A scene folder in the BOP format. Its lengths are millimetres."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from mrogwm_core.captures import files
from mrogwm_core.errors import require
from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.geometry.poses import Pose, invert
from mrogwm_core.scene.views import View

_Matrix = Annotated[list[float], Field(min_length=9, max_length=9)]
_Vector = tuple[float, float, float]


@dataclass(frozen=True)
class _Camera:
    cam_K: _Matrix
    depth_scale: float
    cam_R_w2c: _Matrix | None = None
    cam_t_w2c: _Vector | None = None


@dataclass(frozen=True)
class _Instance:
    obj_id: int
    cam_R_m2c: _Matrix
    cam_t_m2c: _Vector


def read_bop(folder: Path, max_views: int) -> files.Capture:
    cameras_file, truth_file = folder / "scene_camera.json", folder / "scene_gt.json"
    cameras = files.read_json(cameras_file, dict[int, _Camera])
    truth = files.read_json(truth_file, dict[int, list[_Instance]])
    images = files.spread(sorted(cameras), max_views)
    with files.blaming(truth_file):
        require(images, f"{cameras_file.name} lists no image")
        for image in images:
            require(image in truth, f"it lacks image {image}, which {cameras_file.name} has")
        names = {image: _names(truth[image]) for image in images}
        labels = {
            name: label for label, name in enumerate(sorted(set().union(*names.values())), start=1)
        }
        has_world = all(cameras[image].cam_R_w2c and cameras[image].cam_t_w2c for image in images)
        always_there = [name for name in labels if all(name in own for own in names.values())]
        require(
            has_world or always_there,
            "no object is in every image, and the cameras have no cam_R_w2c",
        )

    def view(image: int) -> View:
        given, stem = cameras[image], f"{image:06d}"
        with files.blaming(truth_file):
            T_camera_objects = {
                name: _pose(
                    instance.cam_R_m2c, instance.cam_t_m2c, f"the pose of {name} in image {image}"
                )
                for name, instance in zip(names[image], truth[image], strict=True)
            }
        rgb = files.read_rgb(
            _image_file(folder / ("gray" if (folder / "gray").is_dir() else "rgb"), stem)
        )
        with files.blaming(cameras_file):
            fx, _, cx, _, fy, cy, *_ = given.cam_K
            camera = Pinhole(rgb.shape[1], rgb.shape[0], fx, fy, cx, cy)
            # Without a world frame, one object stands for it.
            T_base_camera = invert(
                _pose(given.cam_R_w2c, given.cam_t_w2c, f"the camera's pose in image {image}")
                if has_world
                else T_camera_objects[always_there[0]]
            )
        depth_file = _image_file(folder / "depth", stem)
        depth_m = files.read_depth_m(depth_file, camera, given.depth_scale / 1000)
        mask = np.zeros(rgb.shape[:2], np.uint8)
        for index, name in enumerate(names[image]):
            mask[
                files.read_labels(folder / "mask_visib" / f"{stem}_{index:06d}.png", camera) > 0
            ] = labels[name]
        poses = {labels[name]: T_base_camera @ T for name, T in T_camera_objects.items()}
        return View(camera, T_base_camera, rgb, depth_m, mask, poses)

    return files.Capture(map(view, images), labels, listed=True)


def _names(instances: list[_Instance]) -> list[str]:
    """Copies of one model are told apart by their order."""
    counts, names = Counter[int](), []
    for instance in instances:
        counts[instance.obj_id] += 1
        copy = counts[instance.obj_id]
        names.append(f"obj_{instance.obj_id:06d}" + (f"_{copy}" if copy > 1 else ""))
    return names


def _pose(R: object, t_mm: object, what: str) -> Pose:
    return files.rigid(R, np.asarray(t_mm) / 1000, what)


def _image_file(folder: Path, stem: str) -> Path:
    """Datasets differ in their image formats."""
    return next(folder.glob(f"{stem}.*"), folder / f"{stem}.png")
