"""The pushing tool: a stick on a Franka hand. Its frame is at the tip, with z along the stick."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Float

from mrogwm_core.errors import require
from mrogwm_core.geometry.outlines import DIRECTIONS, Outline

_PALM_M = 0.066  # from the hand's origin to the face that carries the stick


@dataclass(frozen=True)
class Tool:
    hand_to_tip_m: float = 0.15
    stick_radius_m: float = 0.008

    def __post_init__(self) -> None:
        require(0.08 <= self.hand_to_tip_m <= 0.5, "tool.hand_to_tip_m must be 0.08 to 0.5 m.")
        require(
            0.003 <= self.stick_radius_m <= 0.02, "tool.stick_radius_m must be 0.003 to 0.02 m."
        )

    @property
    def free_length_m(self) -> float:
        """Anything taller than this, above the tip, can meet the hand."""
        return self.hand_to_tip_m - _PALM_M

    def hand_outline(self, R_base_tool: Float[np.ndarray, "3 3"]) -> Outline:
        """About the tip."""
        spheres = _spheres(self)
        return (spheres[:, :3] @ (DIRECTIONS @ R_base_tool[:2]).T + spheres[:, 3:]).max(axis=0)

    def spheres(self) -> Float[np.ndarray, "spheres 4"]:
        """(x, y, z, radius) of spheres that line the stick, the hand and the wrist from within."""
        radius, hand = self.stick_radius_m, self.hand_to_tip_m
        # The tip is flat, and its rim is what catches thin objects.
        rim = 0.002
        spheres = [(*xy, rim, rim) for xy in [(0, 0), *_ring(radius - rim, 12)]]
        spheres += [(0, 0, up, radius) for up in np.arange(radius, self.free_length_m, 0.005)]
        for above_palm, half_thickness in ((0.0, 0.018), (0.025, 0.024), (0.05, 0.029)):
            ball = 0.009
            up, x = self.free_length_m + above_palm + ball, half_thickness - ball
            spheres += [
                (s * x, y, up, ball) for s in (-1, 1) for y in np.linspace(-0.092, 0.092, 19)
            ]
            spheres += [(0, s * 0.092, up, ball) for s in (-1, 1)]
        for above_hand in (0.012, 0.04, 0.07):
            spheres += [(*xy, hand + above_hand, 0.012) for xy in _ring(0.032, 12)]
        return np.array(spheres) * (1, 1, -1, 1)


_spheres = cache(Tool.spheres)


def _ring(radius_m: float, count: int) -> list[tuple[float, float]]:
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return [(radius_m * np.cos(angle), radius_m * np.sin(angle)) for angle in angles]
