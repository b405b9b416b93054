"""The whole state of a training run, on disk."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mrogwm_core.errors import require
from mrogwm_core.parameters import parameters_of
from mrogwm_core.storage import Format, prefixed, under

_CHECKPOINT = Format("mrogwm checkpoint", 1)


class Checkpoint:
    def __init__(self, path: Path, recipe: dict[str, Any]) -> None:
        """Refuses a file from a run with another `recipe`."""
        self._path, self._recipe = path, json.loads(json.dumps(recipe))
        self.step, self.seconds = 0, 0.0
        self._arrays: dict[str, np.ndarray] = {}
        if path.exists():
            self._arrays, header = _CHECKPOINT.read(path)
            require(
                header["recipe"] == self._recipe,
                f"{path} is from a run with other data or settings: {header['recipe']}. "
                "Repeat those to resume it, or choose another --out.",
            )
            self.step, self.seconds = header["step"], header["seconds"]

    def restore(self, network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        if self._arrays:
            network.load_state_dict(_tensors(under("network", self._arrays)))
            saved = optimiser.state_dict()
            for i in saved["param_groups"][0]["params"]:
                saved["state"][i] = _tensors(under(f"optimiser/{i}", self._arrays))
            optimiser.load_state_dict(saved)

    def save(self, network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        arrays = prefixed("network", parameters_of(network))
        for i, state in optimiser.state_dict()["state"].items():
            arrays.update(prefixed(f"optimiser/{i}", _numpy(state)))
        _CHECKPOINT.write(
            self._path, arrays, step=self.step, seconds=self.seconds, recipe=self._recipe
        )


def _numpy(tensors: dict[str, Any]) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}


def _tensors(arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
