"""Decoders, which turn each anchor into five view-independent 2D Gaussians."""

from pathlib import Path
from typing import Any, Self

import torch
from torch import nn
from torch.nn.functional import normalize

from mrogwm_core.parameters import parameters_of, restore
from mrogwm_core.resources import shipped
from mrogwm_core.scene.anchors import GAUSSIANS_PER_ANCHOR, LATENTS, Anchors
from mrogwm_core.scene.rendering.discs import Discs
from mrogwm_core.storage import Format, fingerprint

_DECODERS = Format("mrogwm decoders", 1)


def make_decoder(outputs: int, gain: float) -> nn.Sequential:
    """Its start is the same every time, and near 0, so that fitting starts from the seeds."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(outputs)
        first = nn.Linear(LATENTS, 32)
        last = nn.Linear(32, GAUSSIANS_PER_ANCHOR * outputs)
        last.weight *= gain
        last.bias.zero_()
    return nn.Sequential(first, nn.ReLU(), last)


class ShapeDecoders(nn.Module):
    """They read the spatial latents, and are shared so that those mean the same in every scene."""

    def __init__(self) -> None:
        super().__init__()
        self.rotation, self.scale, self.opacity = (make_decoder(n, gain=0.5) for n in (3, 2, 1))

    @classmethod
    def load(cls, file: Path | None = None) -> Self:
        """Frozen. Without a file, the shipped ones."""
        decoders, file = cls(), file or shipped("models") / "splat_decoders.safetensors"
        restore(decoders, _DECODERS.read(file)[0], file)
        return decoders.requires_grad_(False)

    def save(self, file: Path, card: dict[str, Any]) -> None:
        _DECODERS.write(file, parameters_of(self), card=card)

    def fingerprint(self) -> str:
        return fingerprint(parameters_of(self).values())


def decode(anchors: Anchors, shape: ShapeDecoders, colour: nn.Module) -> Discs:
    tilt_u, tilt_v, spin = shape.rotation(anchors.spatial).reshape(-1, 3).tanh().split(1, dim=1)
    sigmas_m = (
        anchors.seed_sigmas_m.reshape(-1, 1)
        * shape.scale(anchors.spatial).reshape(-1, 2).tanh().exp()
    )
    across, along, up = anchors.seed_axes.reshape(-1, 3, 3).unbind(dim=1)
    u = normalize(across + spin * along + 0.5 * tilt_u * up)
    v = along - spin * across + 0.5 * tilt_v * up
    v = normalize(v - (v * u).sum(dim=1, keepdim=True) * u)
    return Discs(
        centres=(anchors.p_anchor[:, None] + anchors.offsets).reshape(-1, 3),
        axes_u=u * sigmas_m[:, :1],
        axes_v=v * sigmas_m[:, 1:],
        opacities=torch.sigmoid(1.5 + 5 * shape.opacity(anchors.spatial).reshape(-1).tanh()),
        rgb=anchors.seed_rgb.reshape(-1, 3) + colour(anchors.colour).reshape(-1, 3),
    )
