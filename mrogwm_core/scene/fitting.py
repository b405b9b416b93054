"""Gradient descent on anchors, so that their Gaussians render what the cameras saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from mrogwm_core.scene.anchors import AnchorField
from mrogwm_core.scene.rasteriser import Rendering, rasterise
from mrogwm_core.scene.views import BACKGROUND, View

_MARGIN_PIXELS = 4
_DEPTH_WEIGHT_PER_M = 200.0


@dataclass(frozen=True)
class _Target:
    view: View
    rgb: Float[Tensor, "height width 3"]
    depth_m: Float[Tensor, "height width"]
    labels: Int[Tensor, "height width"]
    on_object: Bool[Tensor, "height width"]
    off_object: Bool[Tensor, "height width"]


def fit(
    field: AnchorField,
    gaussian_labels: Int[np.ndarray, "gaussians"],
    views: Sequence[View],
    steps: int,
) -> None:
    """One view a step. The loss is on colour, depth and the rendered object ids."""
    labels = torch.tensor(np.unique(gaussian_labels))
    ids = (torch.tensor(gaussian_labels)[:, None] == labels).float()
    targets = [_target(v, labels.numpy()) for v in views if np.isin(v.labels, labels).any()]
    decoders = [*field.shape_decoder.parameters(), *field.colour_decoder.parameters()]
    groups = [([field.offsets], 4e-5), ([field.spatial, field.colour], 0.03), (decoders, 0.003)]
    optimiser = torch.optim.Adam([{"params": p, "lr": rate} for p, rate in groups], eps=1e-12)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, max(steps, 1))
    for index in np.random.default_rng(0).permutation(steps) % len(targets):
        target, discs = targets[index], field()
        features = torch.cat([discs.rgb, ids], dim=1)
        rendering = rasterise(discs, features, target.view.camera, target.view.T_base_camera)
        optimiser.zero_grad()
        _loss(rendering, target, labels).backward()
        optimiser.step()
        schedule.step()


def _target(view: View, labels: np.ndarray) -> _Target:
    rows, columns = np.nonzero(np.isin(view.labels, labels))
    view = view.cropped(
        *(
            slice(max(i.min() - _MARGIN_PIXELS, 0), i.max() + _MARGIN_PIXELS + 1)
            for i in (rows, columns)
        )
    )
    on_object = np.isin(view.labels, labels)
    off_object = view.labels == BACKGROUND
    images = (view.rgb / np.float32(255), view.depth_m, view.labels.astype(np.int64))
    return _Target(view, *(torch.tensor(image) for image in (*images, on_object, off_object)))


def _loss(rendering: Rendering, target: _Target, labels: Int[Tensor, "objects"]) -> Tensor:
    rgb, ids = rendering.features[..., :3], rendering.features[..., 3:]
    miss_m = rendering.depth_m - target.depth_m
    measured = target.depth_m > 0
    # Where something nearer hides the object, the background says nothing about it.
    empty = target.off_object & ~(measured & (miss_m > 0.01))
    id_error = (ids - (target.labels[..., None] == labels).float()).abs().sum(dim=-1)
    colour_error = (rgb - target.rgb).abs().mean(dim=-1)
    # Saturating, as a pixel on a depth edge can be wrong by the whole step.
    depth_error = torch.log1p(_DEPTH_WEIGHT_PER_M * miss_m.abs()) * measured
    error = (colour_error + depth_error) * target.on_object + 0.3 * id_error * (
        target.on_object | empty
    )
    return error.sum() / target.on_object.sum()
