"""Where the work runs."""

import importlib.util

import torch
from threadpoolctl import threadpool_limits

from mrogwm_core.errors import require


def use_one_thread() -> None:
    """Our batches are small, and libraries' own thread pools only fight over the cores."""
    torch.set_num_threads(1)
    threadpool_limits(1)


def dynamics_device(name: str) -> torch.device:
    """`auto` is the CPU: contacts are found there, and the batches are too small to send."""
    return _device("cpu" if name == "auto" else name)


def splatting_device(name: str) -> torch.device:
    """`auto` is the GPU if there is one, and gsplat has been installed for it."""
    if name == "auto":
        name = "cuda" if importlib.util.find_spec("gsplat") and torch.cuda.is_available() else "cpu"
    return _device(name)


def _device(name: str) -> torch.device:
    require(name in ("cpu", "cuda"), f"The device must be auto, cpu or cuda, not '{name}'.")
    require(
        name == "cpu" or torch.cuda.is_available(), "The device is cuda, but PyTorch finds no GPU."
    )
    return torch.device(name)
