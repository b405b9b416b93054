"""Where the tool's tip may go."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float

from mrogwm_core.control import kinematics
from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Points
from mrogwm_core.geometry.tool import Tool

_CLEARANCE_M, _MAX_HOVER_M = 0.003, 0.02


@dataclass(frozen=True)
class Workspace:
    """A box in the base frame, cut to the radius that the arm reaches with the stick upright."""

    min_m: tuple[float, float, float] = (0.29, -0.45, 0.003)
    max_m: tuple[float, float, float] = (0.80, 0.45, 0.50)
    reach_m: float = 0.80

    def __post_init__(self) -> None:
        require(
            np.isfinite([*self.min_m, *self.max_m]).all() and np.less(self.min_m, self.max_m).all(),
            f"workspace.min_m {self.min_m} must be below workspace.max_m {self.max_m}.",
        )
        require(
            np.linalg.norm(self._nearest_base()) < self.reach_m < 1.0,
            f"workspace.reach_m {self.reach_m} must reach into the box and be under 1 m.",
        )

    def usable(self, table_top_m: float, tool: Tool) -> Self:
        """The part that is clear of the table, and that the arm reaches there with this tool."""
        floor_m = max(self.min_m[2], table_top_m + _CLEARANCE_M)
        require(
            floor_m < self.max_m[2],
            f"the table, at z = {table_top_m:.3f} m, is above the workspace",
        )
        require(
            floor_m - table_top_m <= _MAX_HOVER_M,
            f"the table is at z = {table_top_m:.3f} m, and workspace.min_m keeps the tool at "
            f"{floor_m:.3f} m or higher; lower it",
        )
        reach_m = min(self.reach_m, float(kinematics.reach_m(floor_m, tool.hand_to_tip_m)))
        return replace(self, min_m=(*self.min_m[:2], floor_m), reach_m=reach_m)

    def _nearest_base(self) -> Float[np.ndarray, "2"]:
        return np.clip(0.0, self.min_m[:2], self.max_m[:2])

    def clip(self, p_base: Points) -> Points:
        """Points inside stay; the others come back to the boundary."""
        clipped = np.clip(p_base, self.min_m, self.max_m)
        # Sliding toward a point that is in both the box and the circle never leaves the box.
        inner = self._nearest_base()
        out = clipped[..., :2] - inner
        a, b = np.maximum((out**2).sum(-1), 1e-12), out @ inner
        share = (np.sqrt(b**2 + a * (self.reach_m**2 - inner @ inner)) - b) / a
        clipped[..., :2] -= out * np.maximum(1 - share, 0)[..., None]
        return clipped

    def margin_m(self, xy_base: Float[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch"]:
        """The distance to the nearest side, seen from above; negative outside."""
        x, y = xy_base[..., 0], xy_base[..., 1]
        along = np.minimum(x - self.min_m[0], self.max_m[0] - x)
        across = np.minimum(y - self.min_m[1], self.max_m[1] - y)
        return np.minimum(np.minimum(along, across), self.reach_m - np.hypot(x, y))
