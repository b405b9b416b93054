"""Timed paths of the tool's tip, and the one rule by which they are followed."""

from collections import deque
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from mrogwm_core.control.workspace import Workspace
from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Point
from mrogwm_core.timing import CONTROL_PERIOD_S, PLAN_LIFE_S, TOOL_SPEED_M_S

MAX_PATH_POINTS = 1000
_IN_FLIGHT = 16  # plans: well over those that are made at 20 Hz while one is on its way
_SLOWING_M, _CRAWL = 0.008, 0.25  # it never stands, so a blocked arm still comes to a hold


@dataclass(frozen=True)
class TimedPath:
    stamp_s: float  # of the observation that it was planned from
    times_s: Float[np.ndarray, "points"]  # when each point is due
    p_base_tips: Float[np.ndarray, "points 3"]

    def __post_init__(self) -> None:
        require(
            0 < len(self.times_s) <= MAX_PATH_POINTS,
            f"a path must have 1 to {MAX_PATH_POINTS} points",
        )
        require(
            (np.abs(self.p_base_tips) < 1e3).all(),
            "the path holds a point that is not finite metres",
        )
        require(
            np.isfinite([self.stamp_s, *self.times_s]).all() and (np.diff(self.times_s) > 0).all(),
            "the path's times do not rise",
        )

    @property
    def expiry_s(self) -> float:
        return self.stamp_s + PLAN_LIFE_S

    def at(self, time_s: float) -> Point:
        return np.array([np.interp(time_s, self.times_s, axis) for axis in self.p_base_tips.T])


class Timetable:
    """Plans in their order. Each takes over when its first point is due."""

    def __init__(self) -> None:
        self._paths: deque[TimedPath] = deque(maxlen=_IN_FLIGHT)

    @property
    def newest(self) -> TimedPath | None:
        return self._paths[-1] if self._paths else None

    def add(self, path: TimedPath) -> None:
        self._paths.append(path)

    def at(self, now_s: float) -> TimedPath | None:
        due = (p for p in reversed(self._paths) if p.times_s[0] < now_s + CONTROL_PERIOD_S / 2)
        return next(due, None)


def follow(p_base_target: Point, path: TimedPath, now_s: float, workspace: Workspace) -> Point:
    """The next target: toward where the path will be in one period, at no more than full speed."""
    way = workspace.clip(path.at(now_s + CONTROL_PERIOD_S)) - p_base_target
    stride_m = TOOL_SPEED_M_S * CONTROL_PERIOD_S
    return p_base_target + way * (stride_m / np.maximum(np.linalg.norm(way), stride_m))


def slowed(step_m: Point, lag_m: Point, most_lag_m: float) -> Point:
    """Shorter, if it leads away from an arm that is nearly as far behind as it may be.

    Damping and smoothing add a lag that grows with speed to that of the load, which does not.
    """
    spare_m = most_lag_m - np.linalg.norm(lag_m)
    return step_m * np.clip(spare_m / _SLOWING_M, _CRAWL, 1) if step_m @ lag_m > 0 else step_m


def eased(step: np.ndarray, last_step: np.ndarray, most_change: float) -> np.ndarray:
    """The largest share of a step that differs from the last by no more than `most_change`.

    No step may be longer than that. Then stopping is always allowed, and none leaves its line.
    """
    length_2, along = step @ step + 1e-18, step @ last_step
    room = along**2 + length_2 * max(most_change**2 - last_step @ last_step, 0)
    return step * np.clip((along + np.sqrt(room)) / length_2, 0, 1)
