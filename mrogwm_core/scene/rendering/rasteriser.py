"""One interface to both rasterisers. The tensors' device picks between them."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from mrogwm_core.geometry.camera import Pinhole
from mrogwm_core.scene.rendering import cpu, cuda
from mrogwm_core.scene.rendering.discs import Discs

BLENDERS = {"cpu": cpu.blend, "cuda": cuda.blend}


class Rendering(NamedTuple):
    features: Float[Tensor, "height width channels"]
    normals: Float[Tensor, "height width 3"]  # weighted like the features, and facing the camera
    depth_m: Float[Tensor, "height width"]  # a mean of where the ray meets the discs
    alpha: Float[Tensor, "height width"]


def rasterise(
    discs_camera: Discs, features: Float[Tensor, "gaussians channels"], camera: Pinhole
) -> Rendering:
    # gsplat would give a whole disc its centre's depth. So each disc's plane n·p = d is blended
    # as four more features, and the depth is where the ray meets the blend.
    normals = normalize(torch.linalg.cross(discs_camera.axes_u, discs_camera.axes_v), eps=1e-20)
    offsets_m = (normals * discs_camera.centres).sum(dim=1, keepdim=True)
    planes = torch.cat([normals, offsets_m], dim=1) * -offsets_m.sign()
    image = BLENDERS[features.device.type](
        discs_camera, torch.cat([features, planes], dim=1), camera
    )
    features, normals, offsets_m, alpha = image.split([features.shape[1], 3, 1, 1], dim=2)
    facing = (normals * image.new_tensor(camera.rays())).sum(dim=2).clamp(max=-1e-6)
    return Rendering(features, normals, offsets_m[..., 0] / facing, alpha[..., 0])
