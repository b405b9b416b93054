"""Where the work runs."""

import importlib.util

import torch
from threadpoolctl import threadpool_limits

from mrogwm_core.errors import require


def use_one_thread() -> None:
    """Our batches are small, and libraries' own thread pools only fight over the cores."""
    torch.set_num_threads(1)
    threadpool_limits(1)


def torch_device(name: str) -> torch.device:
    """`auto` is a GPU if there is one and the `gpu` extra is installed."""
    require(name in ("auto", "cpu", "cuda"), f"The device must be auto, cpu or cuda, not '{name}'.")
    if name == "auto":
        name = (
            "cuda"
            if importlib.util.find_spec("numba_cuda") and torch.cuda.is_available()
            else "cpu"
        )
    require(
        name != "cuda" or torch.cuda.is_available(), "The device is cuda, but PyTorch finds no GPU."
    )
    return torch.device(name)


def splatting_device(name: str) -> torch.device:
    """`auto` is the CPU if gsplat cannot run."""
    device = torch_device(name)
    if device.type == "cuda" and not (importlib.util.find_spec("gsplat") and _gsplat_kernels()):
        require(name == "auto", "Splatting on CUDA needs the `gpu` extra, and the CUDA toolkit.")
        return torch.device("cpu")
    return device


def _gsplat_kernels() -> object:
    return importlib.import_module("gsplat.cuda._backend")._C  # builds them, once
