"""A dataset in memory, served as batches of tokens with their true outputs."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from tqdm import tqdm

from mrogwm_core.dynamics.bodies import Bodies, object_body, pack, tool_body
from mrogwm_core.dynamics.contacts import make_scratch
from mrogwm_core.dynamics.dataset import Trajectories
from mrogwm_core.dynamics.features import States, Tokens, make_tokens, tokenise, true_outputs
from mrogwm_core.errors import require
from mrogwm_core.geometry.vectors import compiled, move, vec
from mrogwm_core.scene.model import Scene
from mrogwm_core.timing import HISTORY, MODEL_STEP_S

Batch = tuple[Tokens, int, Float[np.ndarray, "rows 6"]]  # tokens, their number, the true outputs

_NOW = HISTORY - 1
_NOISE = np.array([0.0007] * 3 + [0.008] * 3)  # [m] and [rad]


class Samples:
    def __init__(self, shards: Sequence[tuple[Trajectories, Scene]]) -> None:
        places = max(len(scene.objects) for _, scene in shards)
        parts: list[Bodies] = []
        body_of, tool_of, poses, usable = [], [], [], []
        for runs, scene in tqdm(shards, "Contact tables", leave=False):
            require(
                runs.dt_s == MODEL_STEP_S,
                f"The data has {runs.dt_s} s steps, not {MODEL_STEP_S} s.",
            )
            empty = places - len(scene.objects)
            body_of.append([*range(len(parts), len(parts) + len(scene.objects)), *[-1] * empty])
            parts += [object_body(model, scene.table_z_m) for model in scene.objects.values()]
            tool_of.append(len(parts))
            parts.append(tool_body(scene.tool, runs.R_base_tool))
            poses.append(np.pad(runs.T_base_objects, ((0, 0), (0, empty), (0, 0), (0, 0))))
            usable.append(np.pad(runs.run[HISTORY:] == runs.run[:-HISTORY], (0, HISTORY)))
        self._bodies = pack(parts)
        self._body_of = np.array(body_of)
        self._tool_of = np.array(tool_of)
        self._table_z_m = np.array([scene.table_z_m for _, scene in shards])
        self._shard_of = np.repeat(np.arange(len(shards)), [len(p) for p in poses])
        self._T_base_objects = np.concatenate(poses)
        self._p_base_tip = np.concatenate([runs.p_base_tip for runs, _ in shards])
        self._p_base_target = np.concatenate([runs.p_base_target for runs, _ in shards])
        starts = np.flatnonzero(np.concatenate(usable))
        chunks = np.array_split(starts, len(starts) // 2048 + 1)
        # The first frames of the windows in which anything could move.
        self.starts = np.concatenate([self._active(chunk) for chunk in chunks])
        require(len(self.starts), "The tool touches nothing in this dataset.")

    def _active(self, starts: Int[np.ndarray, "states"]) -> Int[np.ndarray, "active"]:
        tokens, _, outputs = self.batch(starts)
        return starts[np.unique(tokens.places[: len(outputs), 0])]

    def batch(
        self, starts: Int[np.ndarray, "states"], noise: np.random.Generator | None = None
    ) -> Batch:
        frames = starts[:, None] + np.arange(HISTORY + 1)
        shards = self._shard_of[starts]
        tips = self._p_base_tip[frames]
        tips[:, HISTORY] = self._p_base_target[starts + HISTORY]
        body_of = self._body_of[shards]
        states = States(
            self._T_base_objects[frames],
            tips,
            body_of,
            self._tool_of[shards],
            self._table_z_m[shards],
        )
        if noise is not None:
            # Rollouts drift. Histories that are off, with true futures, teach the way back.
            sizes = np.maximum(noise.uniform(-1.5, 1.5, (len(starts), 1, 1)), 0)
            _displace(
                self._bodies, states, noise.standard_normal((*body_of.shape, 6)) * _NOISE * sizes
            )
        tokens = make_tokens(*body_of.shape)
        rows, count = tokenise(self._bodies, states, _NOW, make_scratch(body_of.shape[1]), tokens)
        outputs = np.empty((rows, 6), np.float32)
        true_outputs(self._bodies, states, _NOW, tokens, outputs)
        return tokens, count, outputs


@compiled
def _displace(
    bodies: Bodies, states: States, errors: Float[np.ndarray, "states objects 6"]
) -> None:
    for n, body_of in enumerate(states.body_of):
        for a, body in enumerate(body_of):
            if body >= 0 and errors[n, a, 0] != 0:
                centroid, error = vec(bodies.centroids[body], 0), errors[n, a]
                for time in range(HISTORY):
                    move(states.T_base_objects[n, time, a], centroid, vec(error, 0), vec(error, 3))
