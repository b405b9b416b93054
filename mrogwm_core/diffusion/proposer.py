"""A generator and its selector, at work and on disk."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import TypeAdapter, ValidationError
from torch import nn

from mrogwm_core.diffusion.chain import denoise, every_intent
from mrogwm_core.diffusion.networks import Generator, Selector, Size
from mrogwm_core.diffusion.problem import Context, Paths
from mrogwm_core.errors import InputError, require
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
        arrays = {name: tensor.numpy() for name, tensor in self.state_dict().items()}
        _PROPOSALS.write(path, arrays, size=asdict(self.size), card=self.card)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays, header = _PROPOSALS.read(path)
        try:
            proposer = cls(TypeAdapter(Size).validate_python(header["size"]))
            proposer.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
            proposer.card = header["card"]
        except (RuntimeError, KeyError, ValidationError) as error:
            raise InputError(f"{path} does not fit this release's proposals: {error!r}") from error
        finite = all(tensor.isfinite().all() for tensor in proposer.state_dict().values())
        require(finite, f"{path} holds NaN weights.")
        return proposer
