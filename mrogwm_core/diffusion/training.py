"""All three stages, each of which is kept on disk, so that a second run resumes."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from mrogwm_core.diffusion import stages
from mrogwm_core.diffusion.measures import measure
from mrogwm_core.diffusion.networks import Size
from mrogwm_core.diffusion.problem import Problem
from mrogwm_core.diffusion.proposer import Proposer
from mrogwm_core.diffusion.stages import Reinforcement, Schedule
from mrogwm_core.storage import fingerprint


@dataclass(frozen=True)
class Course:
    size: Size
    imitation: Schedule = Schedule(3000, 128, 3e-3)
    reinforcement: Schedule = Schedule(450, 24, 7e-4)
    selection: Schedule = Schedule(1500, 16, 2e-3)
    how: Reinforcement = Reinforcement()
    rank_weight: float = 2.0
    seed: int = 1

    def run(self, problem: Problem, held_out: Problem, folder: Path) -> Proposer:
        """The card gets each stage's time and its measures on `held_out`."""
        torch.manual_seed(self.seed)
        proposer = Proposer(self.size)
        generator, selector = proposer.generator, proposer.selector
        # Files are named by their data and settings, so ablations share the stages before theirs.
        # A change to the code or to the judge needs a new folder.
        data = [part.numpy() for p in (problem, held_out) for part in (p.expert, *p.context)]
        recipe = [fingerprint(data), repr(generator), self.size.anchors, self.seed]

        def stage(name: str, settings: list[object], learn: Callable[[], None]) -> None:
            recipe.extend(settings)
            file = folder / f"{name}-{fingerprint([np.array(repr(recipe))])}.safetensors"
            last = name == "selection"
            if file.exists():
                stored = Proposer.load(file)
                generator.load_state_dict(stored.generator.state_dict())
                if last:
                    selector.load_state_dict(stored.selector.state_dict())
                proposer.card = stored.card
                return
            torch.manual_seed(self.seed)
            started_s = time.perf_counter()
            learn()
            spent_s = round(time.perf_counter() - started_s)
            measures = measure(generator, held_out, selector if last else None)
            proposer.card[name] = {"settings": repr(settings), "seconds": spent_s, **measures}
            proposer.save(file)

        def select() -> None:
            candidates = stages.judged_candidates(generator, problem)
            stages.teach_selector(selector, problem, candidates, self.selection, self.rank_weight)

        stage(
            "imitation",
            [self.imitation],
            lambda: stages.imitate(generator, problem, self.imitation),
        )
        stage(
            "reinforcement",
            [self.reinforcement, self.how],
            lambda: stages.reinforce(generator, problem, self.reinforcement, self.how),
        )
        stage("selection", [self.selection, self.rank_weight, self.size], select)
        proposer.card |= {"lessons": len(problem), "seed": self.seed}
        return proposer
