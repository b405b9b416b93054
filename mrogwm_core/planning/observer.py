"""What the planner knows of the world: streams of poses."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mrogwm_core.dynamics.model import History
from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Point, Points, Pose
from mrogwm_core.geometry.tracks import PoseTrack
from mrogwm_core.timing import CONTROL_PERIOD_S, HISTORY, MODEL_STEP_S

_STIFF_M = 0.003  # of an arm from its target: any less is only timing


@dataclass(frozen=True)
class Observation:
    time_s: float
    T_base_history: History
    T_base_tool: Pose
    p_base_earlier_tips: Points  # at the history's first two times
    p_base_target: Point  # where the controller means the tip to be
    # How far a soft arm trails that under load. Plans are for the real tip, and are sent shifted.
    lag_m: Point | float = 0.0


class Observer:
    def __init__(self) -> None:
        self.objects: defaultdict[str, PoseTrack] = defaultdict(PoseTrack)
        self.tool = PoseTrack()
        self._targets = PoseTrack()

    def observe_target(self, sent_s: float, T_base_target: Pose) -> None:
        self._targets.add(sent_s + CONTROL_PERIOD_S, T_base_target)

    def at(self, now_s: float, names: Sequence[str]) -> Observation:
        for name in names:
            require(self.objects[name], f"no pose of {name} has come")
        require(self.tool, "no pose of the arm has come")
        # Counted from each object's last pose, so that a late one does not look like a stop.
        tracks = [self.tool, *(self.objects[name] for name in names)]
        history = np.array(
            [
                [track.at(min(now_s, track.latest_s) - back * MODEL_STEP_S) for track in tracks]
                for back in reversed(range(HISTORY))
            ]
        )
        T_base_target = T_base_tool = history[-1, 0]
        lag_m = np.zeros(3)
        if now_s - self._targets.latest_s < MODEL_STEP_S:
            T_base_target = self._targets.at(now_s)
            lag_m = (self._targets.at(min(now_s, self.tool.latest_s)) - T_base_tool)[:3, 3]
            lag_m *= 1 - _STIFF_M / max(float(np.linalg.norm(lag_m)), _STIFF_M)
        earlier = history[:-1, 0, :3, 3]
        return Observation(now_s, history[:, 1:], T_base_tool, earlier, T_base_target[:3, 3], lag_m)
