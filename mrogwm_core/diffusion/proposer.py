"""A generator and its selector, at work and on disk."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import TypeAdapter
from torch import nn

from mrogwm_core.diffusion.chain import denoise, every_intent
from mrogwm_core.diffusion.networks import Generator, Selector, Size
from mrogwm_core.diffusion.problem import Context, Paths
from mrogwm_core.parameters import parameters_of, rebuilding, restore
from mrogwm_core.storage import Format

_PROPOSALS = Format("mrogwm proposals", 1)


class Proposer(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size, self.generator, self.selector = size, Generator(size), Selector(size)
        self.card: dict[str, Any] = {}  # how the weights came about

    @torch.inference_mode()
    def forward(self, context: Context, each: int, seed: int) -> Paths:
        """So many paths from each anchor, the best first."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            intents = every_intent(self.generator, len(context.ego), each)
            paths = denoise(self.generator, context, intents).paths
        return paths.take_along_dim(self.selector.rank(paths, context)[..., None, None], dim=1)

    def save(self, path: Path) -> None:
        _PROPOSALS.write(path, parameters_of(self), size=asdict(self.size), card=self.card)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays, header = _PROPOSALS.read(path)
        with rebuilding(path):
            proposer = cls(TypeAdapter(Size).validate_python(header["size"]))
            restore(proposer, arrays, path)
            proposer.card = header["card"]
        return proposer
