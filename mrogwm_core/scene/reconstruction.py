"""From views to a scene: vote, seed anchors, fit them, and move each object into its own frame."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Pose, invert, transform
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.scene.anchors import GAUSSIANS_PER_ANCHOR, AnchorField, Seeds, seed_anchors
from mrogwm_core.scene.fitting import fit
from mrogwm_core.scene.model import ObjectModel, Scene
from mrogwm_core.scene.settings import MAX_OBJECTS, SceneSettings
from mrogwm_core.scene.views import View
from mrogwm_core.scene.voting import labelled_cloud, table_height_m

_MIN_POINTS = 8
_MAX_SIZE_M = 0.8


class Sighting(NamedTuple):
    """An object's label in the masks, and its pose while the views were taken."""

    label: int
    T_base_object: Pose


def reconstruct(
    views: Sequence[View], objects: Mapping[str, Sighting], tool: Tool, settings: SceneSettings
) -> Scene:
    require(objects, "no view shows an object")
    require(
        len(objects) <= MAX_OBJECTS, f"{len(objects)} objects exceed the limit of {MAX_OBJECTS}"
    )
    labels = [sighting.label for sighting in objects.values()]
    cloud = labelled_cloud(views, labels)
    seeds = []
    for name, (label, _) in objects.items():
        own = cloud.labels == label
        require(
            own.sum() >= _MIN_POINTS, f"the views show next to nothing of {name} (label {label})"
        )
        size_m = np.ptp(cloud.p_base[own], axis=0).max()
        require(
            size_m <= _MAX_SIZE_M,
            f"{name} (label {label}) spans {size_m:.2f} m, over the limit of {_MAX_SIZE_M} m: "
            "check its mask, the depth's unit and the camera poses",
        )
        seeds.append(
            seed_anchors(
                cloud.p_base[own], cloud.p_base_eye[own], cloud.rgb[own], settings.anchor_m
            )
        )
    anchor_labels = np.repeat(labels, [len(seed.p_anchor) for seed in seeds])
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        field = AnchorField(Seeds(*map(np.concatenate, zip(*seeds, strict=True))))
    fit(field, anchor_labels.repeat(GAUSSIANS_PER_ANCHOR), views, settings.fit_steps)
    models = {
        name: _in_own_frame(field, anchor_labels == label, T_base_object)
        for name, (label, T_base_object) in objects.items()
    }
    return Scene(models, table_height_m(views, cloud.p_base), tool)


@torch.no_grad()
def _in_own_frame(field: AnchorField, anchors: np.ndarray, T_base_object: Pose) -> ObjectModel:
    own = anchors.repeat(GAUSSIANS_PER_ANCHOR)
    centres, axes_u, axes_v, opacities, rgb = (part.numpy()[own] for part in field())
    T_object_base = invert(T_base_object).astype(np.float32)
    return ObjectModel(
        T_base_object=T_base_object,
        anchors=transform(T_object_base, field.p_anchor.numpy()[anchors]),
        latents=torch.cat([field.spatial, field.colour], dim=1).numpy()[anchors],
        centres=transform(T_object_base, centres),
        axes_u=axes_u @ T_object_base[:3, :3].T,
        axes_v=axes_v @ T_object_base[:3, :3].T,
        opacities=opacities,
        rgb=rgb.clip(0, 1),
    )
