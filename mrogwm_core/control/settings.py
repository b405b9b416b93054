"""Limits at which the controller stops the arm."""

import math
from dataclasses import dataclass

from mrogwm_core.errors import require
from mrogwm_core.timing import CONTROL_PERIOD_S, TOOL_SPEED_M_S


@dataclass(frozen=True)
class ControlSettings:
    arm_timeout_s: float = 0.14
    object_timeout_s: float = 1.0
    goal_timeout_s: float = 120.0
    max_tracking_error_m: float = 0.03
    max_force_n: float = 20.0
    max_acceleration_m_s2: float = 1.5
    max_tilt_deg: float = 10.0  # of the stick from upright, when a goal starts

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require(0 < value < math.inf, f"control.{name} must be positive and finite.")
        stop_m_s2 = TOOL_SPEED_M_S / CONTROL_PERIOD_S
        require(
            self.max_acceleration_m_s2 >= stop_m_s2,
            f"control.max_acceleration_m_s2 must be at least {stop_m_s2:g}, to stop in one period.",
        )
