"""Blending on the CPU: PyTorch projects, and Numba blends one band of rows per thread."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.linalg import cross

from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.scene.rendering import kernels
from mrogwm_core.scene.rendering.discs import LOW_PASS, MIN_ALPHA, NEAR_M, Discs

_POOL = ThreadPoolExecutor()


def blend(
    discs_camera: Discs, features: Float[Tensor, "gaussians channels"], camera: Pinhole
) -> Float[Tensor, "height width channels+1"]:
    """The last channel is alpha."""
    centres, u, v, opacities, _ = discs_camera
    pixels = centres[:, :2] / centres[:, 2:].clamp(min=NEAR_M)
    pixels = pixels * pixels.new_tensor([camera.fx, camera.fy]) + pixels.new_tensor(
        [camera.cx, camera.cy]
    )
    # Cramer's rule on centre + u·axis_u + v·axis_v = depth·ray.
    splats = torch.cat(
        [cross(v, centres), cross(centres, u), cross(u, v), pixels, opacities[:, None]], dim=1
    )
    order, boxes = _footprints(
        camera, *(part.detach().double().numpy() for part in discs_camera[:4])
    )
    xs = (np.arange(camera.width) - camera.cx) / camera.fx
    ys = (np.arange(camera.height) - camera.cy) / camera.fy
    return _Blend.apply(splats, features, (order, boxes, xs, ys))


def _footprints(
    camera: Pinhole, centres: np.ndarray, u: np.ndarray, v: np.ndarray, opacities: np.ndarray
) -> tuple[np.ndarray, kernels.Boxes]:
    """The visible discs from front to back, and the pixels in which each α can count."""
    rho = 2 * np.log(np.maximum(opacities / MIN_ALPHA, 1.0))
    z = centres[:, 2]
    visible = (z - np.sqrt(rho * (u[:, 2] ** 2 + v[:, 2] ** 2)) > NEAR_M) & (rho > 0)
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
            centre, blur = centres[:, a] / z, np.sqrt(rho / LOW_PASS) / focal
            low = np.minimum(middle - half, centre - blur) * focal + principal
            high = np.maximum(middle + half, centre + blur) * focal + principal
            boxes[:, 2 * a] = np.ceil(low).clip(0, size)
            boxes[:, 2 * a + 1] = (np.floor(high) + 1).clip(0, size)
    return np.argsort(z)[: visible.sum()], boxes


def _in_bands(kernel: Callable[..., Any], height: int, *args: np.ndarray) -> list[Any]:
    edges = np.linspace(0, height, torch.get_num_threads() + 1).astype(int).tolist()
    first, *rest = pairwise(edges)
    others = [_POOL.submit(kernel, *band, *args) for band in rest]
    return [kernel(*first, *args), *(other.result() for other in others)]


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, splats: Tensor, features: Tensor, layout: tuple[np.ndarray, ...]
    ) -> Tensor:
        *_, xs, ys = layout
        image = np.zeros((len(ys), len(xs), features.shape[1] + 1))
        ctx.inputs = (
            splats.detach().double().numpy(),
            features.detach().double().numpy(),
            *layout,
            image,
        )
        _in_bands(kernels.blend, len(image), *ctx.inputs)
        return torch.tensor(image, dtype=features.dtype)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor, Tensor, None]:
        (d_image,) = d_outputs
        bands = _in_bands(
            kernels.blend_backward, len(d_image), *ctx.inputs, d_image.double().contiguous().numpy()
        )
        d_splats, d_features = (
            torch.from_numpy(sum(parts)).to(d_image) for parts in zip(*bands, strict=True)
        )
        return d_splats, d_features, None
