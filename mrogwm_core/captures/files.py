"""Reading the parts of a capture. Every complaint names its file."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import Image
from pydantic import TypeAdapter, ValidationError
from scipy.spatial.transform import Rotation

from mrogwm_core.captures.pixels import depth_in_metres
from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.geometry.poses import Pose, make_pose
from mrogwm_core.scene.settings import MAX_IMAGE_PIXELS
from mrogwm_core.scene.views import View

Content = TypeVar("Content")
_MAX_JSON_BYTES = 200_000_000


class Capture(NamedTuple):
    views: Iterable[View]  # read one at a time, as they are used
    labels: dict[str, int]
    listed: bool = False  # the objects were named as such, and not just found in the masks


class FileError(InputError):
    """One that already names its file."""


@contextmanager
def blaming(file: Path | str) -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        raise FileError(f"{file}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except (OSError, ValueError, EOFError, RecursionError, Image.DecompressionBombError) as error:
        raise FileError(f"{file}: {getattr(error, 'strerror', None) or error}") from error


def spread(items: Sequence[Content], count: int) -> list[Content]:
    """At most `count`, from first to last."""
    return [
        items[i] for i in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)
    ]


def read_json(file: Path, kind: type[Content]) -> Content:
    with blaming(file):
        require(file.stat().st_size <= _MAX_JSON_BYTES, f"it is over {_MAX_JSON_BYTES} bytes long")
        return TypeAdapter(kind).validate_python(json.loads(file.read_bytes()))


def rigid(R: Any, p_m: Any, what: str) -> Pose:
    """Allows for the few decimals that files are written with."""
    R, p_m = np.asarray(R, float).reshape(3, 3), np.asarray(p_m, float)
    require(
        (np.abs(R) < 1e3).all() and (np.abs(p_m) < 1e3).all(),
        f"{what} is not finite, or not in the right unit",
    )
    require(
        np.abs(R @ R.T - np.eye(3)).max() < 0.005 and np.linalg.det(R) > 0,
        f"{what} is not rigid: its rotation is scaled, sheared or mirrored",
    )
    return make_pose(Rotation.from_matrix(R).as_matrix(), p_m)


def read_rgb(file: Path, camera: Pinhole | None = None) -> np.ndarray:
    with blaming(file), _open(file) as image:
        return _sized(np.asarray(image.convert("RGB")), camera)


def read_depth_m(file: Path, camera: Pinhole, metres_per_unit: float) -> np.ndarray:
    with blaming(file):
        raw = (
            np.load(file, mmap_mode="r").squeeze()
            if file.suffix.lower() == ".npy"
            else _one_channel(file)
        )
        require(
            raw.ndim == 2 and raw.dtype.kind in "uif" and raw.itemsize > 1,
            "depth must have one channel of 16 bits or more",
        )
        return depth_in_metres(_sized(raw, camera), metres_per_unit)


def read_labels(file: Path, camera: Pinhole) -> np.ndarray:
    with blaming(file):
        require(
            file.suffix.lower() not in (".jpg", ".jpeg"), "JPEG blurs labels; save masks as PNG"
        )
        labels = _sized(_one_channel(file), camera)
        return labels.astype(np.uint8) if labels.dtype == bool else labels


def _open(file: Path) -> Image.Image:
    image = Image.open(file)
    require(
        image.width * image.height <= MAX_IMAGE_PIXELS, f"it has over {MAX_IMAGE_PIXELS} pixels"
    )
    return image


def _one_channel(file: Path) -> np.ndarray:
    with _open(file) as image:
        pixels = np.asarray(image)
    if pixels.ndim == 2:
        return pixels
    require(
        pixels.shape[2] < 3 or (pixels[..., :3] == pixels[..., :1]).all(),
        "it is in colour, but must hold one number a pixel",
    )
    return pixels[..., 0]


def _sized(pixels: np.ndarray, camera: Pinhole | None) -> np.ndarray:
    height, width = pixels.shape[:2]
    if camera and (width, height) != (camera.width, camera.height):
        raise InputError(
            f"it is {width} x {height}, but its camera is {camera.width} x {camera.height}"
        )
    return pixels
