"""A way out of local minima: when pushing stalls, shove the object somewhere else for a while."""

from collections import deque
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from mrogwm_core.control.goals import PushGoal
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.planning.footprint import bearing, heading

_PATIENCE_S, _DETOUR_S = 6.0, 4.0
_STUCK_OBJECT_M, _STUCK_TIP_M = 0.012, 0.08
_SHOVE_M = 0.1


class Detours:
    def __init__(self, goal: PushGoal, workspace: Workspace, rng: np.random.Generator) -> None:
        self._goal, self._workspace, self._rng = goal, workspace, rng
        self._trail: deque[Float[np.ndarray, "5"]] = deque()
        self._detour, self._until_s = goal, -np.inf

    def aim(
        self, now_s: float, xy_object: Float[np.ndarray, "2"], xy_tip: Float[np.ndarray, "2"]
    ) -> PushGoal:
        """The true goal, or a detour's."""
        if now_s < self._until_s:
            return self._detour
        self._trail.append(np.array([now_s, *xy_object, *xy_tip]))
        if now_s - self._trail[0][0] < _PATIENCE_S:
            return self._goal
        spans = np.ptp(self._trail, axis=0)
        self._trail.popleft()
        if spans[1:3].max() > _STUCK_OBJECT_M or spans[3:].max() > _STUCK_TIP_M:
            return self._goal
        # Roughly onward from the tip, and of three such ways the one that stays most in reach.
        places = xy_object + _SHOVE_M * heading(
            bearing(xy_object - xy_tip) + self._rng.normal(0, 0.8, 3)
        )
        x, y = places[np.minimum(self._workspace.margin_m(places), _SHOVE_M).argmax()]
        self._detour = replace(self._goal, xy_base=(x, y))
        self._until_s = now_s + _DETOUR_S
        self._trail.clear()
        return self._detour
