"""Weights on disk."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from mrogwm_core.devices import torch_device
from mrogwm_core.dynamics.network import ContactNetwork, NetworkSize
from mrogwm_core.errors import InputError, require
from mrogwm_core.resources import shipped
from mrogwm_core.storage import Format
from mrogwm_core.timing import MODEL_STEP_S

_WEIGHTS = Format("mrogwm weights", 1)


def save_network(path: Path, network: ContactNetwork, card: dict[str, Any]) -> None:
    arrays = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    _WEIGHTS.write(
        path, arrays, model="contact", size=asdict(network.size), dt_s=MODEL_STEP_S, card=card
    )


def load_network(name_or_path: str, device: str = "cpu") -> ContactNetwork:
    names = {"contact": shipped("models") / "contact.safetensors"}
    path = names.get(name_or_path, Path(name_or_path).expanduser())
    require(
        path.is_file(),
        f"There is no weights file at {path.absolute()}. Give the path of one from `mrogwm train`, "
        f"or the name of a shipped model ({', '.join(names)}).",
    )
    arrays, header = _WEIGHTS.read(path)
    require(
        header["dt_s"] == MODEL_STEP_S,
        f"{path} was trained on {header['dt_s']} s steps, but the planner uses {MODEL_STEP_S} s.",
    )
    network = ContactNetwork(NetworkSize(**header["size"]))
    try:
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    except RuntimeError as error:
        raise InputError(f"{path} does not fit the contact network: {error}") from error
    require(all(p.isfinite().all() for p in network.parameters()), f"{path} holds NaN weights.")
    return network.to(torch_device(device)).eval()
