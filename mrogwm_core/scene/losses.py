"""How far a rendering is from what a camera saw."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize

from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.scene.rendering.rasteriser import Rendering
from mrogwm_core.scene.table import CLEAN_M

NO_BODY = -1
_DEPTH_WEIGHT_PER_M, _ID_WEIGHT, _NORMAL_WEIGHT = 200.0, 0.3, 0.05


class Target(NamedTuple):
    camera: Pinhole
    T_camera_bodies: Float[Tensor, "bodies 4 4"]
    present: Bool[Tensor, "bodies"]  # those whose pose is known in this view
    rgb: Float[Tensor, "height width 3"]
    depth_m: Float[Tensor, "height width"]
    bodies: Int[Tensor, "height width"]
    open: Bool[Tensor, "height width"]  # labelled as background, and part of no body


def roughness(noise_m: float) -> float:
    """1 for clean depth. The rougher it is, the less a fit may follow single pixels."""
    return max(1.0, noise_m / CLEAN_M)


def loss(
    rendering: Rendering, target: Target, noise_m: float, ssim_weight: float, with_normals: bool
) -> Tensor:
    """The features are a colour and then a one-hot id. The mean is over the bodies' pixels."""
    rgb, ids = rendering.features[..., :3], rendering.features[..., 3:]
    on_body, measured = target.bodies != NO_BODY, target.depth_m > 0
    miss_m = rendering.depth_m - target.depth_m
    # The background disproves a Gaussian only where it is seen through it. Otherwise something
    # hides the Gaussian, or the mask has fallen short of its object's edge.
    empty = target.open & (~measured | (miss_m < -2 * noise_m))
    true_ids = target.bodies[..., None] == torch.arange(ids.shape[2], device=ids.device)
    id_error = (ids - true_ids.float()).abs().sum(dim=2)
    colour_error = (rgb - target.rgb).abs().mean(dim=2)
    if ssim_weight:
        unlike = 1 - _ssim(rgb * on_body[..., None], target.rgb * on_body[..., None])
        colour_error = torch.lerp(colour_error, unlike, ssim_weight)
    rounded_m = torch.hypot(miss_m, miss_m.new_tensor(1.5 * max(noise_m - CLEAN_M, 1e-9)))
    # Saturating, as a pixel on a depth edge can be wrong by the whole step.
    depth_error = torch.log1p(_DEPTH_WEIGHT_PER_M * rounded_m) * (
        measured & (rendering.alpha > 0.05)
    )
    total = (
        (colour_error + depth_error) * on_body + _ID_WEIGHT * id_error * (on_body | empty)
    ).sum()
    if with_normals:
        total = (
            total
            + _NORMAL_WEIGHT * roughness(noise_m) ** 2 * _normal_error(rendering, target).sum()
        )
    return total / on_body.sum()


def _normal_error(rendering: Rendering, target: Target) -> Float[Tensor, "height-2 width-2"]:
    """2DGS's: the discs should lie along the surface that their own depths trace."""
    p = rendering.depth_m[..., None] * rendering.depth_m.new_tensor(target.camera.rays())
    down, right = p[2:, 1:-1] - p[:-2, 1:-1], p[1:-1, 2:] - p[1:-1, :-2]
    surface = normalize(torch.linalg.cross(down, right), dim=2, eps=1e-9)
    alpha, normals = rendering.alpha[1:-1, 1:-1].detach(), rendering.normals[1:-1, 1:-1]
    smooth = (down[..., 2].abs() < 0.01) & (right[..., 2].abs() < 0.01) & (alpha > 0.5)
    return (
        (alpha - (normals * surface).sum(dim=2)) * smooth * (target.bodies[1:-1, 1:-1] != NO_BODY)
    )


def _ssim(
    a: Float[Tensor, "height width 3"], b: Float[Tensor, "height width 3"]
) -> Float[Tensor, "height width"]:
    moments = torch.cat([a, b, a * a + b * b, a * b], dim=2).permute(2, 0, 1)[None]
    a, b, squares, products = avg_pool2d(moments, 7, stride=1, padding=3)[0].split(3)
    light = (2 * a * b + 1e-4) / (a * a + b * b + 1e-4)
    return (light * (2 * (products - a * b) + 9e-4) / (squares - a * a - b * b + 9e-4)).mean(dim=0)
