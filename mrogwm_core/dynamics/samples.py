"""Trajectories in memory, served as windows of true states."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from mrogwm_core.dynamics.dataset import Shard
from mrogwm_core.dynamics.states import Parts, States
from mrogwm_core.errors import require
from mrogwm_core.scene.model import ObjectModel
from mrogwm_core.timing import HISTORY, MODEL_STEP_S


class Samples:
    def __init__(self, shards: Sequence[Shard]) -> None:
        places = max(len(scene.objects) for _, scene in shards)
        objects: list[tuple[ObjectModel, float]] = []
        bodies: dict[int, list[int]] = {}  # shards may share a scene
        poses, starts = [], []
        for runs, scene in shards:
            empty = places - len(scene.objects)
            if id(scene) not in bodies:
                bodies[id(scene)] = [len(objects) + i for i in range(places - empty)] + [-1] * empty
                objects += [(model, scene.table_z_m) for model in scene.objects.values()]
            poses.append(np.pad(runs.T_base_objects, ((0, 0), (0, empty), (0, 0), (0, 0))))
            starts.append(np.diff(runs.run, prepend=runs.run[0] - 1) != 0)
        self.parts = Parts(objects, [(scene.tool, runs.R_base_tool) for runs, scene in shards])
        self._body_of = np.array([bodies[id(scene)] for _, scene in shards])
        self._table_z_m = np.array([scene.table_z_m for _, scene in shards])
        self._shard_of = np.repeat(np.arange(len(shards)), [len(p) for p in poses])
        self._T_base_objects = np.concatenate(poses, dtype=np.float32)
        self._p_base_tip, self._p_base_target = (
            np.concatenate([getattr(runs, name) for runs, _ in shards], dtype=np.float32)
            for name in ("p_base_tip", "p_base_target")
        )
        firsts = np.flatnonzero(np.concatenate(starts))
        lengths = np.diff(firsts, append=len(self._shard_of))
        self._steps_before = np.arange(len(self._shard_of)) - np.repeat(firsts, lengths)
        self._steps_after = np.repeat(lengths, lengths) - 1 - self._steps_before
        self._presents: dict[int, np.ndarray] = {}

    def presents(self, after: int) -> Int[np.ndarray, "frames"]:
        """The frames that have a history, and this many steps after them."""
        if after not in self._presents:
            usable = (self._steps_before >= HISTORY - 1) & (self._steps_after >= after)
            seconds = (HISTORY - 1 + after) * MODEL_STEP_S
            require(usable.any(), f"No trajectory of this data lasts {seconds:.1f} s.")
            self._presents[after] = np.flatnonzero(usable)
        return self._presents[after]

    def draw(self, count: int, before: int, after: int, rng: np.random.Generator) -> States:
        return self.windows(rng.choice(self.presents(after), count), before, after)

    def windows(self, presents: Int[np.ndarray, "states"], before: int, after: int) -> States:
        """Tips are as measured up to the present, and as commanded after it.

        Before a trajectory's start, its first frame repeats.
        """
        steps = np.maximum(np.arange(-before, after + 1), -self._steps_before[presents, None])
        frames, shards = presents[:, None] + steps, self._shard_of[presents]
        tips = self._p_base_tip[frames]
        tips[:, before + 1 :] = self._p_base_target[frames[:, before + 1 :]]
        return States(
            self._T_base_objects[frames],
            tips,
            self._body_of[shards],
            len(self.parts.objects) + shards,
            self._table_z_m[shards],
        )
