"""2D Gaussians, and the constants of how they are drawn."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

NEAR_M = 0.01
MIN_ALPHA, MAX_ALPHA = 1 / 255, 0.999
MIN_TRANSMITTANCE = 1e-4
# The filter of 2DGS, 2 per pixel², shrinks fitted objects by 0.7 mm. Ours is that of an image
# three times as fine, which gsplat, where the 2 is fixed, can match by drawing that image.
FINENESS = 3
LOW_PASS = 2.0 * FINENESS**2


class Discs(NamedTuple):
    """The points centre + u·axis_u + v·axis_v, with weight exp(−(u² + v²)/2). axis_u ⊥ axis_v."""

    centres: Float[Tensor, "gaussians 3"]
    axes_u: Float[Tensor, "gaussians 3"]
    axes_v: Float[Tensor, "gaussians 3"]
    opacities: Float[Tensor, "gaussians"]
    rgb: Float[Tensor, "gaussians 3"]

    def moved(self, T_new_old: Float[Tensor, "*gaussians 4 4"]) -> "Discs":
        """By one pose for all, or by one each."""
        vectors = torch.stack([self.centres, self.axes_u, self.axes_v], dim=1)
        centres, u, v = (vectors @ T_new_old[..., :3, :3].mT).unbind(dim=1)
        return self._replace(centres=centres + T_new_old[..., :3, 3], axes_u=u, axes_v=v)

    def one_sided(self) -> "Discs":
        """In a camera's frame: hide those that face away, lest the far side show through."""
        with torch.no_grad():
            outward = torch.linalg.cross(self.axes_u, self.axes_v)
            facing = torch.cosine_similarity(outward, self.centres, eps=1e-20) < 0.2
        return self._replace(opacities=self.opacities * facing)
