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
    """`auto` is the CPU, which is fast enough, and needs no kernels built at the first use."""
    require(name in ("auto", "cpu", "cuda"), f"The device must be auto, cpu or cuda, not '{name}'.")
    require(
        name != "cuda" or torch.cuda.is_available(), "The device is cuda, but PyTorch finds no GPU."
    )
    return torch.device("cuda" if name == "cuda" else "cpu")


def splatting_device(name: str) -> torch.device:
    device = torch_device(name)
    if device.type == "cuda":
        require(
            importlib.util.find_spec("gsplat"),
            "Splatting on CUDA needs gsplat: install the `gpu` extra.",
        )
        backend = importlib.import_module("gsplat.cuda._backend")  # builds its kernels, once
        require(backend._C, "gsplat cannot build its kernels without the CUDA toolkit.")
    return device
