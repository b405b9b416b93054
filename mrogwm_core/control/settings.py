"""Limits at which the controller stops the arm."""

import math
from dataclasses import dataclass

from mrogwm_core.errors import require


@dataclass(frozen=True)
class ControlSettings:
    arm_timeout_s: float = 0.25
    object_timeout_s: float = 1.0
    goal_timeout_s: float = 120.0
    max_tracking_error_m: float = 0.03
    max_tilt_deg: float = 10.0  # of the stick from upright, when a goal starts

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require(0 < value < math.inf, f"control.{name} must be positive and finite.")
