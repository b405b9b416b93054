"""A network's parameters as arrays, for its file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import nn

from mrogwm_core.errors import InputError, require
from mrogwm_core.storage import Arrays


def parameters_of(network: nn.Module) -> Arrays:
    return {name: tensor.numpy(force=True) for name, tensor in network.state_dict().items()}


def restore(network: nn.Module, arrays: Arrays, source: Path) -> None:
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    require(all(t.isfinite().all() for t in tensors.values()), f"{source} holds NaN weights.")
    network.load_state_dict(tensors)


@contextmanager
def rebuilding(source: Path) -> Iterator[None]:
    """A header or a tensor that is not as expected becomes an error that names the file."""
    try:
        yield
    except InputError:
        raise
    except (RuntimeError, KeyError, ValueError) as error:  # pydantic's errors are ValueErrors
        raise InputError(f"{source} does not fit any network of this release: {error!r}") from error
