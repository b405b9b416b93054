"""Steps of AdamW, whose batches may be shared among the processes of `torchrun`."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import distributed

from mrogwm_core.dynamics.presets import TrainingSettings
from mrogwm_core.dynamics.samples import Samples
from mrogwm_core.dynamics.weights import Network, bind
from mrogwm_core.errors import require


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    """Does nothing, except under `torchrun`."""
    if not distributed.is_torchelastic_launched():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
        distributed.barrier()  # or gloo's threads may still hold tensors when Python exits
    finally:
        distributed.destroy_process_group()


def rank_and_count() -> tuple[int, int]:
    """Of this process, among those that train."""
    if distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


class Learner:
    def __init__(self, network: Network, samples: Samples, settings: TrainingSettings) -> None:
        self._samples, self._settings = samples, settings
        self._dynamics = bind(network, samples.parts)
        self._parameters = list(network.parameters())
        self.optimiser = torch.optim.AdamW(
            self._parameters,
            betas=(0.9, settings.beta2),
            weight_decay=settings.weight_decay,
            fused=True,
        )
        # All gradients are views of one buffer, whose last place holds the loss.
        sizes = [parameter.numel() for parameter in self._parameters]
        self._sums = self._parameters[0].new_zeros(sum(sizes) + 1)
        for parameter, part in zip(self._parameters, self._sums[:-1].split(sizes), strict=True):
            parameter.grad = part.view_as(parameter)

    def learn(self, steps: range) -> Iterator[float]:
        """Each step's loss. All that is random is seeded by the step, so resuming is exact."""
        batches = [self._batch(step) for step in steps[:: self._settings.uses]]
        for i, step in enumerate(steps):
            loss = self._find_gradients(batches[i % len(batches)])
            require(math.isfinite(loss), "Training diverged. Start anew with a lower --rate.")
            gradients = self._sums[:-1]
            gradients /= gradients.norm().clamp(min=1.0)
            self.optimiser.param_groups[0]["lr"] = self._settings.rate_at(step)
            self.optimiser.step()
            yield loss

    def _batch(self, step: int) -> list[Any]:
        settings, (rank, processes) = self._settings, rank_and_count()
        return [
            self._dynamics.lesson(
                self._samples.draw,
                min(settings.chunk, settings.batch - start),
                np.random.default_rng([settings.seed, step, start, 1]),
            )
            for start in range(0, settings.batch, settings.chunk)[rank::processes]
        ]

    def _find_gradients(self, lessons: list[Any]) -> float:
        self._sums.zero_()
        for lesson in lessons:
            loss = self._dynamics.loss(lesson) / self._settings.batch
            loss.backward()
            self._sums[-1] += loss.detach()
        if distributed.is_initialized():
            distributed.all_reduce(self._sums)
        return self._sums[-1].item()
