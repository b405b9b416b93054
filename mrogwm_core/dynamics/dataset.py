"""A dataset on disk: per scene, one file of trajectories and one of Gaussians."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Int

from mrogwm_core.errors import require
from mrogwm_core.scene.model import Scene
from mrogwm_core.storage import Format
from mrogwm_core.timing import MODEL_STEP_S

_TRAJECTORIES = Format("mrogwm trajectories", 1)


@dataclass(frozen=True)
class Trajectories:
    """Frames `dt_s` apart. Consecutive frames with the same `run` are one trajectory."""

    run: Int[np.ndarray, "frames"]
    T_base_objects: Float[np.ndarray, "frames objects 4 4"]
    p_base_tip: Float[np.ndarray, "frames 3"]
    p_base_target: Float[np.ndarray, "frames 3"]  # where the tip was told to be
    R_base_tool: Float[np.ndarray, "3 3"]
    dt_s: float
    source: dict[str, Any]  # how they were made

    def to_bytes(self) -> bytes:
        arrays = {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}
        return _TRAJECTORIES.encode(arrays, dt_s=self.dt_s, source=self.source)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays, header = _TRAJECTORIES.read(path)
        require(
            header["dt_s"] == MODEL_STEP_S,
            f"{path} has {header['dt_s']} s steps, but the models take {MODEL_STEP_S} s.",
        )
        return cls(**arrays, dt_s=header["dt_s"], source=header["source"])


Shard = tuple[Trajectories, Scene]


def shard_paths(folder: Path, index: int) -> tuple[Path, Path]:
    """Of a scene's trajectories and of its Gaussians."""
    name = f"{index:05d}.safetensors"
    return folder / "trajectories" / name, folder / "scenes" / name


def load_dataset(folder: Path) -> list[Shard]:
    files = sorted((folder / "trajectories").glob("[0-9]" * 5 + ".safetensors"))
    require(files, f"{folder} holds no dataset. Make one with `mrogwm collect --out {folder}`.")
    shards = []
    for file in files:
        _, scene_file = shard_paths(folder, int(file.stem))
        require(scene_file.is_file(), f"{scene_file} is missing. Run `mrogwm collect` again.")
        shards.append((Trajectories.load(file), Scene.load(scene_file)))
    return shards
