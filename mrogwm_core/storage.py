"""Versioned safetensors: the container of scenes, datasets and weights. Nothing is pickled."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from mrogwm_core.errors import InputError, require

Arrays = dict[str, np.ndarray]
_HEADER = "header"  # UTF-8 JSON, as a uint8 tensor, so that it survives a trip through bytes


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old file or the new one, even after a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file)
    partial.replace(path)


@dataclass(frozen=True)
class Format:
    name: str
    version: int

    def encode(self, arrays: Mapping[str, np.ndarray], **header: Any) -> bytes:
        text = json.dumps({"format": self.name, "version": self.version, **header})
        tensors = {key: np.asarray(array, order="C") for key, array in arrays.items()}
        return safetensors.numpy.save({**tensors, _HEADER: np.frombuffer(text.encode(), np.uint8)})

    def decode(self, data: bytes, source: str) -> tuple[Arrays, dict[str, Any]]:
        try:
            arrays = safetensors.numpy.load(data)
            header = json.loads(arrays.pop(_HEADER).tobytes())
            name, version = header.pop("format"), header.pop("version")
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"{source} is cut short, or is not {self.name} ({error}).") from error
        require(name == self.name, f"{source} holds {name}, not {self.name}.")
        require(
            version <= self.version,
            f"{source} has format version {version}, and this release reads up to "
            f"{self.version}. Upgrade mrogwm.",
        )
        return arrays, header

    def write(self, path: Path, arrays: Mapping[str, np.ndarray], **header: Any) -> None:
        write_atomically(path, self.encode(arrays, **header))

    def read(self, path: Path) -> tuple[Arrays, dict[str, Any]]:
        require(path.is_file(), f"There is no {self.name} file at {path}.")
        return self.decode(path.read_bytes(), str(path))


def format_of(path: Path) -> str | None:
    """None if it is no file of ours, which `Format.read` can then explain."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return json.loads(file.get_tensor(_HEADER).tobytes())["format"]
    except (safetensors.SafetensorError, KeyError, ValueError, OSError):
        return None


def fingerprint(arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]


def prefixed(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}/{key}": array for key, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {key.removeprefix(start): a for key, a in arrays.items() if key.startswith(start)}
