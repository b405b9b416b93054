"""Blending on CUDA, through gsplat 1.5.3."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize, pad

from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.scene.rendering.discs import FINENESS, NEAR_M, Discs


def blend(
    discs_camera: Discs, features: Float[Tensor, "gaussians channels"], camera: Pinhole
) -> Float[Tensor, "height width channels+1"]:
    """The last channel is alpha."""
    import gsplat  # an extra

    centres, u, v, opacities, _ = discs_camera
    channels = features.shape[1]
    # gsplat's own padding is uninitialised memory, which can put NaN in the gradients.
    colours = pad(features, (0, (1 << (channels - 1).bit_length()) - channels))
    scales = torch.stack([u.norm(dim=1), v.norm(dim=1), torch.ones_like(opacities)], dim=1)
    # Its pixel centres are at half-integers.
    K = FINENESS * centres.new_tensor(
        [[camera.fx, 0, camera.cx + 0.5], [0, camera.fy, camera.cy + 0.5], [0, 0, 1 / FINENESS]]
    )
    image, alpha, *_ = gsplat.rasterization_2dgs(
        centres,
        _wxyz(normalize(u), normalize(v)),
        scales,
        opacities,
        colours[None],  # without a camera axis, they fail an assertion
        torch.eye(4).to(centres)[None],
        K[None],
        FINENESS * camera.width,
        FINENESS * camera.height,
        near_plane=NEAR_M,
    )
    middle = slice(FINENESS // 2, None, FINENESS)
    return torch.cat([image[0, middle, middle, :channels], alpha[0, middle, middle]], dim=2)


def _wxyz(
    x: Float[Tensor, "gaussians 3"], y: Float[Tensor, "gaussians 3"]
) -> Float[Tensor, "gaussians 4"]:
    """The rotation whose first columns are x and y: the longest row of the matrix 4qqᵀ."""
    R = torch.stack([x, y, torch.linalg.cross(x, y)], dim=2)
    trace = R.diagonal(dim1=1, dim2=2).sum(dim=1)[:, None]
    skew = (R - R.mT)[:, [2, 0, 1], [1, 2, 0]]
    rest = R + R.mT + (1 - trace[..., None]) * torch.eye(3).to(R)
    outer = torch.cat(
        [torch.cat([1 + trace, skew], dim=1)[:, None], torch.cat([skew[..., None], rest], dim=2)],
        dim=1,
    )
    return normalize(outer[torch.arange(len(R)), outer.diagonal(dim1=1, dim2=2).argmax(dim=1)])
