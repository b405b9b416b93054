"""What users forbid: regions to keep out of, and objects to leave where they are."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from mrogwm_core.control.goals import MIDDLE_HALF_WIDTH_M
from mrogwm_core.errors import require
from mrogwm_core.geometry.outlines import Outline, Places, outline
from mrogwm_core.geometry.poses import Points
from mrogwm_core.geometry.tool import Tool

MAX_REGIONS = 32


class Region(NamedTuple):
    """A box that stands on the table."""

    x_min_m: float
    y_min_m: float
    x_max_m: float
    y_max_m: float
    top_m: float = math.inf

    def outline(self) -> Outline:
        return outline(np.array([(x, y) for x in self[0:4:2] for y in self[1:4:2]]))

    def depth_m(
        self, xy_base: Places, half_m: Places | tuple[float, float] = (0.0, 0.0)
    ) -> Float[np.ndarray, "*batch"]:
        """Of rectangles with these centres and half sides; negative outside."""
        return (np.minimum(xy_base - self[:2], self[2:4] - xy_base) + half_m).min(axis=-1)

    def tool_depth_m(
        self, p_base_tips: Points, tool: Tool, R_base_tool: Float[np.ndarray, "3 3"]
    ) -> Float[np.ndarray, "*batch"]:
        """Of the stick or the hand."""
        xy, below_m = p_base_tips[..., :2], self.top_m - p_base_tips[..., 2]
        stick_m = self.depth_m(xy, (tool.stick_radius_m,) * 2)
        hand_m = self.depth_m(xy, tool.hand_outline(R_base_tool)[[0, 32]])
        return np.maximum(
            np.minimum(stick_m, below_m), np.minimum(hand_m, below_m - tool.free_length_m)
        )


@dataclass(frozen=True)
class Rules:
    keep_out: dict[str, tuple[float, ...]] = field(default_factory=dict)  # as Region's fields
    leave: tuple[str, ...] = ()
    middle_half_width_m: float = MIDDLE_HALF_WIDTH_M  # of the strip that `clear` empties

    def __post_init__(self) -> None:
        require(len(self.keep_out) <= MAX_REGIONS, f"rules.keep_out holds at most {MAX_REGIONS}.")
        for name, box in self.keep_out.items():
            require(
                len(box) in (4, 5)
                and (np.abs(box) < 10).all()
                and np.less(box[:2], box[2:4]).all(),
                f"rules.keep_out.{name} must be [x_min, y_min, x_max, y_max] in metres, with each "
                "min below its max, and may end with the height of its top.",
            )
        require(0 < self.middle_half_width_m < 1, "rules.middle_half_width_m must be 0 to 1 m.")

    @property
    def regions(self) -> dict[str, Region]:
        return {name: Region(*box) for name, box in self.keep_out.items()}
