"""What the method needs to know of a problem."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

# Scaled to within ±1.
Paths = Float[Tensor, "scenes paths waypoints axes"]
Scenes = Int[Tensor, "scenes"]


class Context(NamedTuple):
    start: Float[Tensor, "scenes axes"]  # of every path; the noise stretches paths away from it
    ego: Float[Tensor, "scenes features"]
    tokens: Float[Tensor, "scenes tokens features"]
    maps: Float[Tensor, "scenes channels y x"]  # over ±1 of the first two axes

    def take(self, scenes: Scenes) -> "Context":
        return Context(*(part[scenes] for part in self))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))


class Verdicts(NamedTuple):
    progress: Float[Tensor, "scenes paths"]  # 0 to 1
    collided: Bool[Tensor, "scenes paths"]

    @property
    def rewards(self) -> Float[Tensor, "scenes paths"]:
        return self.progress * ~self.collided


@dataclass(frozen=True)
class Problem:
    context: Context
    expert: Float[Tensor, "scenes waypoints axes"]
    judge: Callable[[Scenes, Paths], Verdicts]

    def __len__(self) -> int:
        return len(self.expert)
