"""The paper's measures of a generator and a selector."""

import torch
from jaxtyping import Float
from torch import Tensor

from mrogwm_core.diffusion.chain import denoise, every_intent
from mrogwm_core.diffusion.networks import Generator, Selector
from mrogwm_core.diffusion.problem import Paths, Problem


def diversity(paths: Paths) -> Float[Tensor, "scenes"]:
    """At each waypoint, the mean distance between paths over their mean distance from 0."""
    points, count = paths.transpose(1, 2), paths.shape[1]
    apart = torch.cdist(points, points).sum((2, 3)) / (count * (count - 1))
    return (apart / (points.norm(dim=3).mean(dim=2) + 1e-6)).clamp(max=1).mean(dim=1)


@torch.no_grad()
def measure(
    generator: Generator, problem: Problem, selector: Selector | None = None
) -> dict[str, float]:
    """Of one path per anchor. `reward_at_K` is the Kth best of their true rewards."""
    paths = denoise(generator, problem.context, every_intent(generator, len(problem), 1)).paths
    verdicts = problem.judge(torch.arange(len(problem)), paths)
    ranked = verdicts.rewards.sort(descending=True).values
    values = {
        "diversity": diversity(paths),
        **{f"reward_at_{k}": ranked[:, k - 1] for k in (1, 5, 10) if k <= ranked.shape[1]},
        "collision_rate": verdicts.collided,
    }
    if selector:
        chosen = selector.rank(paths, problem.context)[:, :1]
        values["selected_reward"] = verdicts.rewards.gather(1, chosen)
        values["selected_collision_rate"] = verdicts.collided.gather(1, chosen)
    return {name: value.float().mean().item() for name, value in values.items()}
