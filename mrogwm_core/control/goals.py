"""What the robot is asked to do."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from mrogwm_core.control.workspace import Workspace
from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Poses


@dataclass(frozen=True)
class PushGoal:
    """Bring an object's origin over a point of the table."""

    name: str
    xy_base: tuple[float, float]
    tolerance_m: float = 0.01

    def distance_m(self, T_base_object: Poses) -> Float[np.ndarray, "*batch"]:
        return np.hypot(
            T_base_object[..., 0, 3] - self.xy_base[0], T_base_object[..., 1, 3] - self.xy_base[1]
        )

    def check(self, names: Collection[str], workspace: Workspace) -> None:
        require(
            self.name in names,
            f"there is no object '{self.name}'; the scene has {', '.join(names)}",
        )
        point = "({:.4g}, {:.4g})".format(*self.xy_base)
        require(np.isfinite(self.xy_base).all(), f"the goal {point} is not a finite point")
        outside_m = -workspace.margin_m(np.array(self.xy_base))
        require(
            outside_m <= 0,
            f"the goal {point} is out of reach, {outside_m:.3g} m outside the workspace "
            f"(x {workspace.min_m[0]} to {workspace.max_m[0]}, y {workspace.min_m[1]} to "
            f"{workspace.max_m[1]}, within {workspace.reach_m} m of the base)",
        )
