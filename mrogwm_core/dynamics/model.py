"""Rollouts of the `contact` world model."""

from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float

from mrogwm_core.control.kinematics import R_BASE_TOOL_DOWN
from mrogwm_core.dynamics.bodies import object_body, pack, tool_body
from mrogwm_core.dynamics.contacts import make_scratch
from mrogwm_core.dynamics.features import States, apply_outputs, make_tokens, tokenise
from mrogwm_core.dynamics.network import ContactNetwork
from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import transform
from mrogwm_core.scene.model import Scene
from mrogwm_core.timing import HISTORY

History = Float[np.ndarray, "3 objects 4 4"]  # 0.2 s apart, the present last
TipPaths = Float[np.ndarray, "paths steps+1 3"]  # 0.2 s apart, the present first

_BATCH = 512  # more paths at once only overflow the cache


class Rollouts(NamedTuple):
    """The present, then the state after each step of each path."""

    p_base_tips: TipPaths
    T_base_objects: Float[np.ndarray, "paths steps+1 objects 4 4"]
    squeezes_m: Float[np.ndarray, "paths steps"]  # of the tool into or down onto an object


class ContactModel:
    """A network, bound to a scene. Objects are in the scene's order."""

    def __init__(
        self,
        network: ContactNetwork,
        scene: Scene,
        R_base_tool: Float[np.ndarray, "3 3"] = R_BASE_TOOL_DOWN,
    ) -> None:
        self._network, self._scene = network, scene
        self._objects = [object_body(model, scene.table_z_m) for model in scene.objects.values()]
        self.turn_tool(R_base_tool)
        # Numba loads or compiles its code at the first call, which must not fall within a plan.
        T_base_objects = [model.T_base_object for model in scene.objects.values()]
        touch = transform(T_base_objects[0], self._objects[0].probes[0, :3])
        self.rollout(np.array([T_base_objects] * HISTORY), np.array([[touch, touch]]))

    def turn_tool(self, R_base_tool: Float[np.ndarray, "3 3"]) -> None:
        self.bodies = pack([*self._objects, tool_body(self._scene.tool, R_base_tool)])

    def rollout(self, T_base_history: History, p_base_tips: TipPaths) -> Rollouts:
        """Where the objects go along each path. Safe to call from many threads."""
        expected = (HISTORY, len(self._objects), 4, 4)
        require(
            T_base_history.shape == expected,
            f"The history must have shape {expected}, not {T_base_history.shape}.",
        )
        require(
            p_base_tips.ndim == 3 and p_base_tips.shape[1] > 0 and p_base_tips.shape[2] == 3,
            f"The paths must have shape (paths, steps + 1, 3), not {p_base_tips.shape}.",
        )
        require(
            np.isfinite(T_base_history).all() and np.isfinite(p_base_tips).all(),
            "The history and the paths must be finite.",
        )
        paths = len(p_base_tips)
        times = HISTORY - 1 + p_base_tips.shape[1]
        objects = expected[1]
        states = States(
            np.empty((paths, times, objects, 4, 4), np.float32),
            np.empty((paths, times, 3), np.float32),
            np.tile(np.arange(objects), (paths, 1)),
            np.full(paths, objects),
            np.full(paths, self._scene.table_z_m),
        )
        states.T_base_objects[:, :HISTORY] = T_base_history
        states.p_base_tips[:, HISTORY - 1 :] = p_base_tips
        squeezes_m = np.empty((paths, times - HISTORY))
        for start in range(0, paths, _BATCH):
            part = slice(start, start + _BATCH)
            self._advance(States(*(array[part] for array in states)), squeezes_m[part])
        return Rollouts(p_base_tips, states.T_base_objects[:, HISTORY - 1 :], squeezes_m)

    @torch.inference_mode()
    def _advance(self, states: States, squeezes_m: np.ndarray) -> None:
        poses = states.T_base_objects
        scratch = make_scratch(poses.shape[2])
        tokens = make_tokens(*states.body_of.shape)
        for now in range(HISTORY - 1, poses.shape[1] - 1):
            poses[:, now + 1] = poses[:, now]
            rows, count = tokenise(self.bodies, states, now, scratch, tokens)
            squeezes_m[:, now + 1 - HISTORY] = tokens.squeezes_m
            if rows:
                outputs = self._network(tokens, rows, count).cpu().numpy()
                apply_outputs(self.bodies, states, now + 1, tokens, outputs)
