"""Settings of training, and those that go with each network."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from mrogwm_core.dynamics.contact.network import ContactSize
from mrogwm_core.dynamics.transformer.size import PAPER, SMALL, TransformerSize
from mrogwm_core.errors import require


@dataclass(frozen=True)
class TrainingSettings:
    size: ContactSize | TransformerSize
    steps: int
    batch: int  # states a step
    chunk: int  # states that are worked on at once. Processes share a batch by chunks
    rate: float
    weight_decay: float
    beta2: float
    warm_up: float  # share of the steps
    decay: Literal["linear", "cosine"]
    uses: int  # of each batch, where making one costs as much as learning from it
    block: int  # steps between checkpoints
    scored_windows: int
    seed: int = 1

    def __post_init__(self) -> None:
        for name in ("steps", "batch", "chunk", "rate"):
            require(0 < getattr(self, name) < math.inf, f"--{name} must be positive.")
        require(self.seed >= 0, "--seed must not be negative.")

    def rate_at(self, step: int) -> float:
        """Steps count from 0."""
        done = (step + 0.5) / self.steps
        if done < self.warm_up:
            return self.rate * done / self.warm_up
        left = (1 - done) / (1 - self.warm_up)
        return self.rate * (left if self.decay == "linear" else math.sin(left * math.pi / 2) ** 2)

    def for_fine_tuning(self) -> "TrainingSettings":
        """Short and gentle, since minutes of recordings are soon learnt by heart."""
        return replace(self, steps=100, rate=self.rate / 10, warm_up=0.1, uses=1)


_CONTACT = TrainingSettings(
    ContactSize(), 40_000, 1024, 512, 3e-3, 0.05, 0.99, 0.02, "linear", 4, 200, 4000
)
_PRESETS = {
    "contact": {"small": _CONTACT},
    "transformer": {
        "small": TrainingSettings(
            SMALL, 4_800, 16, 4, 2e-3, 0.01, 0.99, 0.05, "cosine", 1, 200, 200
        ),
        "paper": TrainingSettings(
            PAPER, 60_000, 30, 1, 4.4e-4, 0.01, 0.999, 0.05, "cosine", 1, 100, 100
        ),
    },
}


def preset(model: str, name: str) -> TrainingSettings:
    presets = _PRESETS[model]
    require(name in presets, f"{model} has no preset '{name}', only {', '.join(presets)}.")
    return presets[name]
