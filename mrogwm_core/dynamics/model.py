"""A world model of one scene, whichever network it has."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from jaxtyping import Float

from mrogwm_core.control.kinematics import R_BASE_TOOL_DOWN
from mrogwm_core.dynamics.bodies import object_body
from mrogwm_core.dynamics.contacts import find_squeezes, make_scratch
from mrogwm_core.dynamics.states import Parts, States
from mrogwm_core.dynamics.transformer.network import Transformer
from mrogwm_core.dynamics.weights import Network, bind, load_network
from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import transform
from mrogwm_core.scene.model import Scene
from mrogwm_core.timing import HISTORY

History = Float[np.ndarray, "3 objects 4 4"]  # 0.2 s apart, the present last
TipPaths = Float[np.ndarray, "paths steps+1 3"]  # 0.2 s apart, the present first

_MAX_M = 1000.0


class Rollouts(NamedTuple):
    """The present, then the state after each step of each path."""

    names: tuple[str, ...]
    p_base_tips: TipPaths
    T_base_objects: Float[np.ndarray, "paths steps+1 objects 4 4"]
    squeezes_m: Float[np.ndarray, "paths steps"]  # of the tool into or down onto an object
    # The sums of the errors that the network expects of its steps. The transformer has none.
    uncertainty_m: Float[np.ndarray, "paths steps+1 objects"] | None = None
    uncertainty_rad: Float[np.ndarray, "paths steps+1 objects"] | None = None

    def T_base_object(self, name: str) -> Float[np.ndarray, "paths steps+1 4 4"]:
        require(name in self.names, f"there is no object '{name}'")
        return self.T_base_objects[:, :, self.names.index(name)]


class WorldModel:
    """A network, bound to a scene. Objects are in the scene's order."""

    def __init__(
        self,
        network: Network,
        scene: Scene,
        R_base_tool: Float[np.ndarray, "3 3"] = R_BASE_TOOL_DOWN,
    ) -> None:
        if isinstance(network, Transformer) and network.decoders and scene.decoders:
            require(
                scene.decoders in network.decoders,
                "The scene was fitted with other splat decoders than this transformer's data.",
            )
        self._network, self._scene = network, scene
        self._on_gpu = network.head.weight.is_cuda
        self._objects = [(model, scene.table_z_m) for model in scene.objects.values()]
        self._tables = [object_body(*placed) for placed in self._objects]
        self.turn_tool(R_base_tool)
        # Numba loads or compiles its code at the first call, which must not fall within a plan.
        T_base_objects = [model.T_base_object for model in scene.objects.values()]
        touch = transform(T_base_objects[0], self._tables[0].probes[0, :3])
        self.rollout(np.array([T_base_objects] * HISTORY), np.array([[touch, touch]]))

    @classmethod
    def load(cls, name_or_path: Path | str, scene: Scene, device: str = "cpu") -> Self:
        return cls(load_network(name_or_path, device), scene)

    def turn_tool(self, R_base_tool: Float[np.ndarray, "3 3"]) -> None:
        parts = Parts(self._objects, [(self._scene.tool, R_base_tool)], self._tables)
        self.bodies, self._dynamics = parts.bodies, bind(self._network, parts, learning=False)

    def rollout(
        self,
        T_base_history: History,
        p_base_tips: TipPaths,
        p_base_earlier_tips: Float[np.ndarray, "2 3"] | None = None,
    ) -> Rollouts:
        """Where the objects go along each path. Safe to call from many threads.

        The earlier tips go with the history's first two poses. Without them, the tool is taken to
        have come the way that it sets out.
        """
        T_base_history, p_base_tips = np.asarray(T_base_history), np.asarray(p_base_tips)
        states = self._states(T_base_history, p_base_tips, p_base_earlier_tips)
        squeezes_m, errors = self._dynamics.advance(states)
        poses, names = states.T_base_objects[:, HISTORY - 1 :], tuple(self._scene.objects)
        if squeezes_m is None:
            squeezes_m = np.empty((len(poses), poses.shape[1] - 1))
            find_squeezes(self.bodies, states, make_scratch(poses.shape[2]), squeezes_m)
        if errors is None:
            return Rollouts(names, p_base_tips, poses, squeezes_m)
        errors = np.concatenate(
            [np.zeros_like(errors, shape=(len(poses), 1, len(names), 2)), errors], axis=1
        )
        return Rollouts(names, p_base_tips, poses, squeezes_m, errors[..., 0], errors[..., 1])

    def _states(self, history: History, tips: TipPaths, earlier: np.ndarray | None) -> States:
        objects = len(self._objects)
        expected = (HISTORY, objects, 4, 4)
        require(
            history.shape == expected,
            f"The history must have shape {expected}, not {history.shape}.",
        )
        require(
            tips.ndim == 3 and tips.size and tips.shape[2] == 3,
            f"The paths must have shape (paths, steps + 1, 3), not {tips.shape}.",
        )
        if earlier is None:
            first_move = tips[:, :2][:, -1:] - tips[:, :1]
            earlier = tips[:, :1] - np.arange(HISTORY - 1, 0, -1)[:, None] * first_move
        else:
            shape = np.shape(earlier)
            require(shape == (HISTORY - 1, 3), f"The earlier tips must be 2 x 3, not {shape}.")
        require(
            all((np.abs(array) < _MAX_M).all() for array in (history, tips, earlier)),
            "The history and the paths must be finite metres.",
        )
        paths, times = len(tips), HISTORY - 1 + tips.shape[1]
        states = States(
            # Pinned memory travels to a GPU and back several times as fast.
            torch.empty(paths, times, objects, 4, 4, pin_memory=self._on_gpu).numpy(),
            np.empty((paths, times, 3), np.float32),
            np.tile(np.arange(objects), (paths, 1)),
            np.full(paths, objects),
            np.full(paths, self._scene.table_z_m),
        )
        states.T_base_objects[:, :HISTORY] = history
        states.p_base_tips[:, : HISTORY - 1], states.p_base_tips[:, HISTORY - 1 :] = earlier, tips
        return states
