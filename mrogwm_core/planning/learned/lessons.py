"""Moments of pushing with an expert's plan for each, and the world model as the judge of others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float

from mrogwm_core.diffusion.problem import Context, Paths, Problem, Scenes, Verdicts
from mrogwm_core.dynamics.model import Rollouts
from mrogwm_core.planning.approach import Errand
from mrogwm_core.planning.costs import Cost, Costs, total
from mrogwm_core.planning.hazards import Trespassing
from mrogwm_core.planning.icem import Optimiser
from mrogwm_core.planning.keypoints import Keypoints
from mrogwm_core.planning.learned.context import describe
from mrogwm_core.planning.learned.frame import PushFrame
from mrogwm_core.planning.outlook import Outlook
from mrogwm_core.planning.proposals import surface_proposals
from mrogwm_core.planning.settings import Search

_EXPERT = Search(rollouts=160, iterations=4)
_FALL_M, _TILT, _PRESS_M, _TRESPASS_M = 0.005, 0.5, 0.005, 0.008
_LEAST_GAIN_M = 0.02  # that the expert is taken to have over keeping still


@dataclass(frozen=True)
class Moment:
    outlook: Outlook
    terms: list[Cost]
    errand: Errand

    def costs(self, keypoints: Keypoints) -> Costs:
        return total(self.terms, self.outlook.roll_out(keypoints))

    def expert_plan(self, rng: np.random.Generator) -> Float[np.ndarray, "keypoints 3"]:
        return Optimiser(_EXPERT, rng).solve(
            self.costs,
            self.outlook.clip,
            self.outlook.still,
            lambda count: surface_proposals(self.outlook, self.errand, count, rng),
        )[0]

    def collisions(self, rollouts: Rollouts) -> Bool[np.ndarray, "paths"]:
        """Toppling, pushing out of reach or into a keep-out region, and pressing down."""
        first, last = rollouts.T_base_objects[:, 0], rollouts.T_base_objects[:, -1]
        change = last[..., 2, :] - first[..., 2, :]
        # What rolls also tilts, but stays at its height.
        fell = (np.linalg.norm(change[..., :3], axis=2) > _TILT) & (abs(change[..., 3]) > _FALL_M)
        before_m, after_m = (
            self.outlook.table.workspace.margin_m(poses[..., :2, 3]) for poses in (first, last)
        )
        collided = (fell | (after_m < np.minimum(before_m - 0.001, 0))).any(axis=1)
        collided |= rollouts.squeezes_m.sum(axis=1) > _PRESS_M
        for term in self.terms:
            if isinstance(term, Trespassing):
                collided |= term(rollouts) > term.weight * _TRESPASS_M
        return collided


class Lesson(NamedTuple):
    moment: Moment
    expert: Float[np.ndarray, "keypoints 3"]


def pushing_problem(lessons: Sequence[Lesson]) -> Problem:
    """Progress is 1 at the cost of the expert's plan, and 1/4 at that of keeping still."""
    moments = [lesson.moment for lesson in lessons]
    frames = [PushFrame(moment.errand, moment.outlook.p_base_join) for moment in moments]
    marks_m = [m.costs(np.concatenate([expert[None], m.outlook.still])) for m, expert in lessons]

    # What would collide even if the tool kept still is nobody's fault.
    doomed = [m.collisions(m.outlook.roll_out(m.outlook.still)) for m in moments]

    def judge_one(index: int, paths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moment, (expert_m, still_m) = moments[index], marks_m[index]
        rollouts = moment.outlook.roll_out(moment.outlook.clip(frames[index].to_base(paths)))
        regrets = (total(moment.terms, rollouts) - expert_m) / max(
            still_m - expert_m, _LEAST_GAIN_M
        )
        return 0.25 ** np.maximum(regrets, 0), moment.collisions(rollouts) & ~doomed[index]

    def judge(scenes: Scenes, paths: Paths) -> Verdicts:
        verdicts = map(judge_one, scenes.tolist(), paths.double().numpy())
        progress, collided = (torch.tensor(np.array(part)) for part in zip(*verdicts, strict=True))
        return Verdicts(progress.float(), collided)

    contexts = [describe(m.outlook, m.errand, f) for m, f in zip(moments, frames, strict=True)]
    experts = [f.from_base(lesson.expert) for lesson, f in zip(lessons, frames, strict=True)]
    return Problem(
        Context.joined(contexts), torch.tensor(np.array(experts)).float().clamp(-1, 1), judge
    )
