"""A differentiable CPU rasteriser of 2D Gaussians: PyTorch projects, Numba blends."""

from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.linalg import cross

from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.geometry.poses import Pose, invert
from mrogwm_core.scene import blending
from mrogwm_core.scene.anchors import Discs

_NEAR_M = 0.01


class Rendering(NamedTuple):
    features: Float[Tensor, "height width channels"]
    depth_m: Float[Tensor, "height width"]  # expected, of where rays meet the discs
    alpha: Float[Tensor, "height width"]


def rasterise(
    discs_base: Discs,
    features: Float[Tensor, "gaussians channels"],
    camera: Pinhole,
    T_base_camera: Pose,
) -> Rendering:
    T_camera_base = torch.tensor(invert(T_base_camera), dtype=features.dtype)
    R = T_camera_base[:3, :3].T
    centres = discs_base.centres @ R + T_camera_base[:3, 3]
    u, v = discs_base.axes_u @ R, discs_base.axes_v @ R
    normals, depths = cross(u, v), centres[:, 2:].clamp(min=_NEAR_M)
    pixels = centres[:, :2] / depths * features.new_tensor([camera.fx, camera.fy])
    pixels = pixels + features.new_tensor([camera.cx, camera.cy])
    # Cramer's rule on centre + u·axis_u + v·axis_v = depth·ray.
    columns = [cross(v, centres), cross(centres, u), normals, (normals * centres).sum(1, True)]
    splats = torch.cat([*columns, pixels, depths, discs_base.opacities[:, None]], dim=1)
    parts = (centres, u, v, discs_base.opacities)
    order, boxes = _footprints(camera, *(part.detach().double().numpy() for part in parts))
    xs = (np.arange(camera.width) - camera.cx) / camera.fx
    ys = (np.arange(camera.height) - camera.cy) / camera.fy
    image = _Blend.apply(splats, features, (order, boxes, xs, ys))
    alpha = image[..., -1]
    return Rendering(image[..., :-2], image[..., -2] / alpha.clamp(min=1e-6), alpha)


def _footprints(
    camera: Pinhole, centres: np.ndarray, u: np.ndarray, v: np.ndarray, opacities: np.ndarray
) -> tuple[np.ndarray, blending.Boxes]:
    """The visible discs from front to back, and the pixels in which each α can count."""
    rho = 2 * np.log(np.maximum(opacities / blending.MIN_ALPHA, 1.0))
    z = centres[:, 2]
    visible = (z - np.sqrt(rho * (u[:, 2] ** 2 + v[:, 2] ** 2)) > _NEAR_M) & (rho > 0)
    z = np.where(visible, z, np.inf)
    boxes = np.zeros((len(z), 4), np.int64)
    axes = ((camera.fx, camera.cx, camera.width), (camera.fy, camera.cy, camera.height))
    with np.errstate(invalid="ignore"):
        for a, (focal, principal, size) in enumerate(axes):
            # The lines that touch the ellipse u² + v² = ρ are the roots of a quadratic.
            square = z**2 - rho * (u[:, 2] ** 2 + v[:, 2] ** 2)
            middle = (centres[:, a] * z - rho * (u[:, a] * u[:, 2] + v[:, a] * v[:, 2])) / square
            product = (centres[:, a] ** 2 - rho * (u[:, a] ** 2 + v[:, a] ** 2)) / square
            half = np.sqrt(np.maximum(middle**2 - product, 0))
            centre, blur = centres[:, a] / z, np.sqrt(rho / blending.LOW_PASS) / focal
            low = np.minimum(middle - half, centre - blur) * focal + principal
            high = np.maximum(middle + half, centre + blur) * focal + principal
            boxes[:, 2 * a] = np.ceil(low).clip(0, size)
            boxes[:, 2 * a + 1] = (np.floor(high) + 1).clip(0, size)
    return np.argsort(z)[: visible.sum()], boxes


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, splats: Tensor, features: Tensor, layout: tuple[np.ndarray, ...]
    ) -> Tensor:
        ctx.inputs = (splats.detach().double().numpy(), features.detach().double().numpy(), *layout)
        ctx.image = blending.blend(*ctx.inputs)
        return torch.tensor(ctx.image, dtype=features.dtype)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor, Tensor, None]:
        (d_image,) = d_outputs
        d_splats, d_features = blending.blend_backward(
            *ctx.inputs, ctx.image, d_image.double().contiguous().numpy()
        )
        return (
            torch.from_numpy(d_splats).to(d_image),
            torch.from_numpy(d_features).to(d_image),
            None,
        )
