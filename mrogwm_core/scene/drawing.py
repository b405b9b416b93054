"""A scene as a camera would see it."""

from collections.abc import Mapping

import numpy as np
import torch

from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.geometry.poses import Pose, invert
from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.rendering.discs import Discs
from mrogwm_core.scene.rendering.rasteriser import rasterise
from mrogwm_core.scene.views import View


def draw(
    scene: Scene,
    camera: Pinhole,
    T_base_camera: Pose,
    T_base_objects: Mapping[str, Pose] | None = None,
) -> View:
    """The objects, where they were scanned unless poses are given. The nth has label n."""
    parts = []
    for name, model in scene.objects.items():
        T_camera_object = invert(T_base_camera) @ (T_base_objects or {}).get(
            name, model.T_base_object
        )
        discs = Discs(
            *(torch.tensor(getattr(model, field), dtype=torch.float32) for field in Discs._fields)
        )
        parts.append(discs.moved(torch.tensor(T_camera_object, dtype=torch.float32)))
    discs = Discs(*map(torch.cat, zip(*parts, strict=True))).one_sided()
    ids = torch.eye(len(parts)).repeat_interleave(
        torch.tensor([len(part.rgb) for part in parts]), dim=0
    )
    features, _, depth_m, alpha = (
        image.numpy() for image in rasterise(discs, torch.cat([discs.rgb, ids], 1), camera)
    )
    rgb = np.rint(255 * features[..., :3].clip(0, 1)).astype(np.uint8)
    solid = alpha > 0.5
    return View(
        camera, T_base_camera, rgb, depth_m * solid, (features[..., 3:].argmax(axis=2) + 1) * solid
    )
