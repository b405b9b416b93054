"""A training run, from data to weights, that survives being killed."""

import time
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from mrogwm_core.devices import torch_device, use_one_thread
from mrogwm_core.dynamics.checkpoints import Checkpoint
from mrogwm_core.dynamics.dataset import Shard
from mrogwm_core.dynamics.learner import Learner, process_group, rank_and_count
from mrogwm_core.dynamics.presets import TrainingSettings
from mrogwm_core.dynamics.samples import Samples
from mrogwm_core.dynamics.scores import score
from mrogwm_core.dynamics.transformer.dynamics import set_units
from mrogwm_core.dynamics.transformer.network import Transformer
from mrogwm_core.dynamics.weights import Network, bind, make_network, save_network
from mrogwm_core.errors import require
from mrogwm_core.storage import fingerprint

_VALIDATIONS = 12  # in a run


@dataclass(frozen=True)
class Run:
    out: Path
    settings: TrainingSettings
    device: str = "cpu"
    initial: Network | None = None  # to fine-tune

    def __post_init__(self) -> None:
        require(
            self.out.suffix == ".safetensors",
            f"The weights' name must end in .safetensors, and {self.out} does not.",
        )
        require(
            self.out.with_suffix(".checkpoint").exists() or not self.out.exists(),
            f"{self.out} exists. Move it away, or choose another name.",
        )

    def train(self, data: Sequence[Shard], validation: Sequence[Shard]) -> dict[str, Any] | None:
        """The first process writes the weights, and returns the card that is stored with them."""
        require(data, "--data must name a folder.")
        use_one_thread()
        recipe, device = self._recipe(data), torch_device(self.device)
        checkpoint, samples = Checkpoint(self.out.with_suffix(".checkpoint"), recipe), Samples(data)
        with process_group(device):
            network = (self.initial or self._fresh(samples)).to(device)
            learner = Learner(network, samples, self.settings)
            if rank_and_count()[0]:
                checkpoint.restore(network, learner.optimiser)
                for steps in self._blocks(checkpoint.step):
                    list(learner.learn(steps))
                return None
            scores = self._lead(network, learner, checkpoint, validation)
            card = {**recipe, "training_s": round(checkpoint.seconds), **scores}
            card["processes"] = rank_and_count()[1]
        save_network(self.out, network, card)
        return card

    def _recipe(self, data: Sequence[Shard]) -> dict[str, Any]:
        return {
            "data": {
                "scenes": len(data),
                "frames": sum(len(runs.run) for runs, _ in data),
                "fingerprint": fingerprint(array for shard in data for array in _essence(shard)),
                "decoders": sorted({scene.decoders for _, scene in data}),
            },
            "settings": asdict(self.settings),
            "initial": self.initial
            and fingerprint(p.numpy(force=True) for p in self.initial.parameters()),
        }

    def _fresh(self, samples: Samples) -> Network:
        torch.manual_seed(self.settings.seed)
        network = make_network(self.settings.size)
        if isinstance(network, Transformer):
            set_units(network, samples)
        return network

    def _blocks(self, first: int) -> list[range]:
        steps, block = self.settings.steps, self.settings.block
        return [range(start, min(start + block, steps)) for start in range(first, steps, block)]

    def _lead(
        self, network: Network, learner: Learner, checkpoint: Checkpoint, held_out: Sequence[Shard]
    ) -> dict[str, Any]:
        """Learns as the other processes do, and also saves, scores and shows progress."""
        settings, scores = self.settings, {}
        samples = Samples(held_out) if held_out else None
        dynamics = bind(network, samples.parts) if samples else None

        def validate(name: str, step: int) -> None:
            if samples and dynamics:
                scores[name] = score(dynamics, samples, settings.scored_windows)
                for horizon, errors in scores[name].items():
                    for key, error in errors.items():
                        if error is not None:
                            log.add_scalar(f"validation_{horizon}_s/{key}", error, step)

        every = settings.block * -(-settings.steps // (_VALIDATIONS * settings.block))
        with (
            SummaryWriter(self.out.with_suffix(".logs"), purge_step=checkpoint.step + 1) as log,
            tqdm(desc="Steps", initial=checkpoint.step, total=settings.steps) as progress,
        ):
            validate("validation_before", 0)
            checkpoint.restore(network, learner.optimiser)
            for steps in self._blocks(checkpoint.step):
                started_s, losses = time.perf_counter(), []
                for loss in learner.learn(steps):
                    losses.append(loss)
                    progress.update()
                checkpoint.step = steps.stop
                checkpoint.seconds += time.perf_counter() - started_s
                checkpoint.save(network, learner.optimiser)
                log.add_scalar("training/loss", np.mean(losses), steps.stop)
                progress.set_postfix(loss=np.mean(losses), refresh=False)
                if steps.stop % every == 0 and steps.stop < settings.steps:
                    validate("validation", steps.stop)
            validate("validation", settings.steps)
        return scores


def _essence(shard: Shard) -> list[np.ndarray]:
    """What tells one shard from another, scans of the same pushes included."""
    runs, scene = shard
    pushes = [runs.T_base_objects, runs.p_base_target, np.array(astuple(scene.tool))]
    return pushes + [model.centres for model in scene.objects.values()]
