"""What every world model works on: rigid parts, and batches of their poses over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from jaxtyping import Float, Int
from torch import Tensor
from tqdm import tqdm

from mrogwm_core.dynamics.bodies import Bodies, object_body, pack, tool_body
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.scene.model import ObjectModel


class States(NamedTuple):
    """A batch of independent situations, each with room for its future."""

    T_base_objects: Float[np.ndarray, "states times objects 4 4"]
    p_base_tips: Float[np.ndarray, "states times 3"]
    body_of: Int[np.ndarray, "states objects"]  # index into Parts, or -1 for an empty place
    tool_of: Int[np.ndarray, "states"]
    table_z_m: Float[np.ndarray, "states"]

    def take(self, part: slice) -> Self:
        """A view, through which poses can be written."""
        return type(self)(*(array[part] for array in self))


class Traces(NamedTuple):
    """What a model tells of each step besides the poses, if it does."""

    squeezes_m: Float[np.ndarray, "states steps"] | None  # of the tool into or down onto an object
    errors: Float[np.ndarray, "states steps objects 2"] | None  # expected so far: [m] and [rad]


@dataclass(eq=False)
class Parts:
    """The objects of one or many scenes, each with its table's height, and after them the tools."""

    objects: Sequence[tuple[ObjectModel, float]]
    tools: Sequence[tuple[Tool, Float[np.ndarray, "3 3"]]]  # each with R_base_tool
    object_bodies: Sequence[Bodies] = ()  # if they are at hand

    @cached_property
    def bodies(self) -> Bodies:
        objects = self.object_bodies or [
            object_body(*placed) for placed in tqdm(self.objects, "Contact tables", delay=5.0)
        ]
        return pack([*objects, *(tool_body(*turned) for turned in self.tools)])


class Windows(Protocol):
    def __call__(self, count: int, before: int, after: int, rng: np.random.Generator) -> States:
        """Random true states, with this many steps before and after the present."""


class Dynamics(Protocol):
    """A network, bound to parts."""

    def advance(self, states: States) -> Traces:
        """Fill in the objects' poses after the history."""

    def lesson(self, windows: Windows, count: int, rng: np.random.Generator) -> Any:
        """Something for `loss`, made from `count` states."""

    def loss(self, lesson: Any) -> Tensor:
        """Summed over the lesson's states."""
