"""Truncated diffusion: from noised anchors to clean paths in two DDIM steps."""

import math
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from mrogwm_core.diffusion.networks import TRUNCATION, Generator
from mrogwm_core.diffusion.problem import Context, Paths

Noise = Literal["multiplicative", "additive"]
_BETAS = np.linspace(1e-4**0.5, 0.02**0.5, 1000)[:TRUNCATION] ** 2
SIGNALS = [1.0, *np.cumprod(1 - _BETAS).tolist()]  # ᾱ at each step
_STEPS = (TRUNCATION, TRUNCATION // 2, 0)  # in training too: a longer chain carried over badly
# So early in the schedule a step's own deviation is far below this floor, and the exploration's.
_DENSITY = 0.14
_USUAL_LENGTH = 0.2  # which makes additive noise about as large as multiplicative


class Chain(NamedTuple):
    paths: Paths
    estimates: Float[Tensor, "steps scenes paths waypoints axes"]  # of the clean paths
    log_densities: Float[Tensor, "steps scenes paths"]  # up to a constant


def every_intent(generator: Generator, scenes: int, each: int) -> Int[Tensor, "scenes paths"]:
    """Paths of one anchor are neighbours."""
    return torch.arange(len(generator.anchors)).repeat_interleave(each).expand(scenes, -1)


def perturbed(
    paths: Paths, context: Context, deviation: float | Tensor, noise: Noise = "multiplicative"
) -> Paths:
    """Multiplicative noise draws one number per path and axis, so that paths stay smooth."""
    if noise == "additive":
        return paths + _USUAL_LENGTH * deviation * torch.randn_like(paths)
    ways = paths - context.start[:, None, None]
    return paths + ways * deviation * torch.randn_like(paths[..., :1, :])


def ddim_mean(noisy: Paths, clean: Paths, step: int, next_step: int) -> Paths:
    """With η = 0, in training too, so that what is learnt there is what inference does."""
    signal, next_signal = SIGNALS[step], SIGNALS[next_step]
    noise = (noisy - math.sqrt(signal) * clean) / math.sqrt(1 - signal)
    return math.sqrt(next_signal) * clean + math.sqrt(1 - next_signal) * noise


def denoise(
    generator: Generator,
    context: Context,
    intents: Int[Tensor, "scenes paths"],
    exploration: float = 0.0,
    noise: Noise = "multiplicative",
) -> Chain:
    """Without exploration the steps are deterministic. No gradient passes from step to step."""
    signal, anchors = SIGNALS[TRUNCATION], generator.anchors[intents]
    draws = torch.randn_like(anchors)
    if exploration:  # a group starts alike, so that only its exploration sets its rewards apart
        draws = draws.take_along_dim(
            torch.searchsorted(intents.contiguous(), intents.contiguous())[..., None, None], dim=1
        )
    paths = math.sqrt(signal) * anchors + math.sqrt(1 - signal) * draws
    estimates, log_densities = [], []
    for step, next_step in pairwise(_STEPS):
        estimates.append(generator(paths.clamp(-1, 1), step, intents, context))
        mean = ddim_mean(paths, estimates[-1], step, next_step)
        paths = perturbed(mean.detach(), context, exploration, noise)
        log_densities.append(-((paths - mean) / _DENSITY).square().sum((-1, -2)) / 2)
    return Chain(paths.clamp(-1, 1), torch.stack(estimates), torch.stack(log_densities))
