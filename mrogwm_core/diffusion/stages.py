"""Training: imitation, reinforcement, and then the selector. All draw on PyTorch's seed."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import torch
from scipy.cluster.vq import kmeans2
from torch import Tensor, nn
from tqdm import trange

from mrogwm_core.diffusion import objectives
from mrogwm_core.diffusion.chain import Noise, denoise, every_intent, perturbed
from mrogwm_core.diffusion.networks import Generator, Selector
from mrogwm_core.diffusion.problem import Paths, Problem, Scenes, Verdicts

_GROUP = 4
_STRANGERS = 8  # other scenes' expert paths among each scene's candidates


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float


@dataclass(frozen=True)
class Reinforcement:
    """A change to one of the first three is one of the paper's ablations."""

    noise: Noise = "multiplicative"
    intra_anchor: bool = True
    truncate: bool = True
    exploration: float = 0.3
    imitation_weight: float = 0.01


class Candidates(NamedTuple):
    paths: Paths
    verdicts: Verdicts


def imitate(generator: Generator, problem: Problem, schedule: Schedule) -> None:
    """Clusters the expert's paths into anchors, and fits each path from its nearest."""
    paths, seed = problem.expert.flatten(1).double().numpy(), torch.initial_seed()
    centres = kmeans2(paths, len(generator.anchors), 50, minit="++", rng=seed)[0]
    generator.anchors.copy_(torch.from_numpy(centres).view_as(generator.anchors))
    nearest = objectives.nearest_anchors(generator.anchors, problem.expert)

    def loss(scenes: Scenes) -> Tensor:
        chain = denoise(generator, problem.context.take(scenes), nearest[scenes, None])
        return objectives.imitation_loss(chain.estimates, problem.expert[scenes, None])

    _descend(generator, loss, len(problem), schedule, "Imitating")


def reinforce(
    generator: Generator, problem: Problem, schedule: Schedule, how: Reinforcement = Reinforcement()
) -> None:
    """The imitation term holds the nearest anchor to the expert, and the others to their start.

    Left free, they drift off in whatever way the reward does not feel.
    """
    nearest = objectives.nearest_anchors(generator.anchors, problem.expert)
    imitated = deepcopy(generator)
    intents = every_intent(generator, schedule.batch, _GROUP)
    group = _GROUP if how.intra_anchor else intents.shape[1]

    def loss(scenes: Scenes) -> Tensor:
        context = problem.context.take(scenes)
        chain = denoise(generator, context, intents, how.exploration, how.noise)
        gains = objectives.advantages(problem.judge(scenes, chain.paths), group, how.truncate)
        with torch.no_grad():
            models = denoise(imitated, context, intents[:, ::_GROUP]).paths
        models[torch.arange(len(scenes)), nearest[scenes]] = problem.expert[scenes]
        imitation = objectives.imitation_loss(chain.estimates, models.repeat_interleave(_GROUP, 1))
        return objectives.policy_loss(chain.log_densities, gains) + how.imitation_weight * imitation

    _descend(generator, loss, len(problem), schedule, "Reinforcing")


@torch.no_grad()
def judged_candidates(generator: Generator, problem: Problem) -> Candidates:
    """Two paths per anchor, a stretched copy of each, and some that suit other scenes."""
    parts, intents = [], every_intent(generator, 1, 2)
    for scene in trange(len(problem), desc="Judging"):
        context = problem.context.take(scenes := torch.tensor([scene]))
        own = denoise(generator, context, intents)
        stretched = perturbed(own.paths, context, 0.1 + 0.1 * torch.rand(())).clamp(-1, 1)
        strangers = problem.expert[torch.randint(len(problem), (1, _STRANGERS))]
        paths = torch.cat([own.paths, stretched, strangers], dim=1)
        parts.append((paths, *problem.judge(scenes, paths)))
    paths, progress, collided = map(torch.cat, zip(*parts, strict=True))
    return Candidates(paths, Verdicts(progress, collided))


def teach_selector(
    selector: Selector,
    problem: Problem,
    candidates: Candidates,
    schedule: Schedule,
    rank_weight: float,
) -> None:
    def loss(scenes: Scenes) -> Tensor:
        # Half of them at a time, so that a scene's set cannot be learnt by heart.
        some = scenes[:, None], torch.randperm(candidates.paths.shape[1])[::2]
        scorings = selector(candidates.paths[some], problem.context.take(scenes))
        verdicts = Verdicts(*(part[some] for part in candidates.verdicts))
        return objectives.selector_loss(scorings, verdicts, rank_weight)

    _descend(selector, loss, len(problem), schedule, "Selecting")


def _descend(
    network: nn.Module,
    loss: Callable[[Scenes], Tensor],
    scenes: int,
    schedule: Schedule,
    title: str,
) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, schedule.rate, schedule.steps, pct_start=0.1, cycle_momentum=False
    )
    for _ in trange(schedule.steps, desc=title):
        optimiser.zero_grad()
        loss(torch.randint(scenes, (schedule.batch,))).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        rates.step()
