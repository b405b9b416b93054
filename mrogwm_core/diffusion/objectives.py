"""The advantages and losses of the three stages."""

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from mrogwm_core.diffusion.networks import Scoring
from mrogwm_core.diffusion.problem import Paths, Verdicts

_DISCOUNT, _MARGIN = 0.8, 0.05


def nearest_anchors(
    anchors: Float[Tensor, "anchors waypoints axes"], expert: Float[Tensor, "scenes waypoints axes"]
) -> Int[Tensor, "scenes"]:
    return (expert[:, None] - anchors).norm(dim=3).mean(dim=2).argmin(dim=1)


def imitation_loss(
    estimates: Float[Tensor, "steps scenes paths waypoints axes"], models: Paths
) -> Tensor:
    return (estimates - models).abs().sum((-1, -2)).mean()


def advantages(verdicts: Verdicts, group: int, truncate: bool) -> Float[Tensor, "scenes paths"]:
    """A = (r - mean r) / std r in each group of neighbouring paths.

    Truncated, A is max(A, 0), or -1 for a collision. So no intent suffers for being second best.
    """
    rewards = verdicts.rewards.unflatten(1, (-1, group))
    deviations, means = torch.std_mean(rewards, dim=2, keepdim=True)
    gains = ((rewards - means) / (deviations + 1e-4)).flatten(1)
    return torch.where(verdicts.collided, -1.0, gains.clamp(min=0)) if truncate else gains


def policy_loss(
    log_densities: Float[Tensor, "steps scenes paths"], gains: Float[Tensor, "scenes paths"]
) -> Tensor:
    """-mean(discount · log π · A), where the last step counts most."""
    discounts = _DISCOUNT ** torch.arange(len(log_densities)).flip(0)
    return -(discounts[:, None, None] * log_densities * gains).mean()


def rank_loss(
    predicted: Float[Tensor, "scenes paths"], true: Float[Tensor, "scenes paths"]
) -> Tensor:
    """The mean of max(0, m - sign(sᵢ - sⱼ)(ŝᵢ - ŝⱼ)) over pairs whose true scores differ."""
    signs = (true[:, :, None] - true[:, None]).sign()
    misses = (_MARGIN - signs * (predicted[:, :, None] - predicted[:, None])).relu()
    return (misses * signs.abs()).sum() / signs.abs().sum().clamp(min=1)


def selector_loss(scorings: list[Scoring], verdicts: Verdicts, rank_weight: float) -> Tensor:
    """The coarse scorer's, plus the mean of the fine layers'."""

    def loss(scoring: Scoring) -> Tensor:
        progress, collided = (part.gather(1, scoring.paths) for part in verdicts)
        return (
            cross_entropy(scoring.safety_logits, (~collided).float())
            + cross_entropy(scoring.progress_logits, progress)
            + rank_weight * rank_loss(scoring.progress_logits, progress)
        )

    coarse, *fine = map(loss, scorings)
    return coarse + sum(fine) / max(len(fine), 1)
