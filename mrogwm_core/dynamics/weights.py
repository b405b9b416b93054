"""The networks by name, and their weights on disk."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from mrogwm_core.devices import torch_device
from mrogwm_core.dynamics.contact.dynamics import ContactDynamics
from mrogwm_core.dynamics.contact.network import ContactNetwork, ContactSize
from mrogwm_core.dynamics.states import Dynamics, Parts
from mrogwm_core.dynamics.transformer.dynamics import TransformerDynamics
from mrogwm_core.dynamics.transformer.network import Transformer
from mrogwm_core.dynamics.transformer.size import TransformerSize
from mrogwm_core.errors import require
from mrogwm_core.parameters import parameters_of, rebuilding, restore
from mrogwm_core.resources import shipped
from mrogwm_core.storage import Format
from mrogwm_core.timing import MODEL_STEP_S

Network = ContactNetwork | Transformer
Size = ContactSize | TransformerSize

_WEIGHTS = Format("mrogwm weights", 1)
_SIZES: dict[str, type[Size]] = {"contact": ContactSize, "transformer": TransformerSize}


def make_network(size: Size) -> Network:
    return ContactNetwork(size) if isinstance(size, ContactSize) else Transformer(size)


def model_name(size: Size) -> str:
    return next(name for name, kind in _SIZES.items() if isinstance(size, kind))


def bind(network: Network, parts: Parts, learning: bool = True) -> Dynamics:
    """Unless it is `learning`, later changes to the weights may go unseen."""
    if isinstance(network, ContactNetwork):
        return ContactDynamics(network, parts, learning)
    return TransformerDynamics(network, parts)


def save_network(path: Path, network: Network, card: dict[str, Any]) -> None:
    arrays, size = parameters_of(network), network.size
    _WEIGHTS.write(
        path, arrays, model=model_name(size), size=asdict(size), dt_s=MODEL_STEP_S, card=card
    )


def load_network(name_or_path: Path | str, device: str = "cpu") -> Network:
    path = Path(name_or_path).expanduser()
    if name_or_path in _SIZES:
        path = shipped("models") / f"{name_or_path}.safetensors"
    require(
        path.is_file(),
        f"There is no weights file at {path.absolute()}. Give the path of one from `mrogwm train`, "
        f"or the name of a shipped model ({', '.join(_SIZES)}).",
    )
    arrays, header = _WEIGHTS.read(path)
    require(
        header["dt_s"] == MODEL_STEP_S,
        f"{path} was trained on {header['dt_s']} s steps, but the planner uses {MODEL_STEP_S} s.",
    )
    with rebuilding(path):
        network = make_network(TypeAdapter(_SIZES[header["model"]]).validate_python(header["size"]))
        restore(network, arrays, path)
        if isinstance(network, Transformer) and network.size.points == "anchors":
            network.decoders = header["card"]["data"]["decoders"]
    return network.to(torch_device(device)).eval()
