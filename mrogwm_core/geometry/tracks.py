"""The recent poses of one thing."""

import math
from bisect import bisect
from collections import deque

from mrogwm_core.geometry.poses import Pose
from mrogwm_core.geometry.vectors import motion, move, scale

_KEPT_S = 2.0
_ROUNDING_S = 0.001
_ORIGIN = (0.0, 0.0, 0.0)


class PoseTrack:
    def __init__(self) -> None:
        self._samples: deque[tuple[float, Pose]] = deque(maxlen=4096)

    def __len__(self) -> int:
        return len(self._samples)

    def add(self, time_s: float, T_base_thing: Pose) -> None:
        while self._samples and self._samples[-1][0] >= time_s:  # the clock was set back
            self._samples.pop()
        self._samples.append((time_s, T_base_thing))
        while len(self._samples) > 2 and self._samples[1][0] < time_s - _KEPT_S:
            self._samples.popleft()

    @property
    def latest_s(self) -> float:
        return self._samples[-1][0] if self._samples else -math.inf

    def covers(self, time_s: float) -> bool:
        """Whether `at` would know, rather than guess."""
        return self._samples[0][0] - _ROUNDING_S <= time_s <= self.latest_s + _ROUNDING_S

    def at(self, time_s: float) -> Pose:
        """Interpolated between samples, and held beyond the first and last."""
        i = bisect(self._samples, time_s, key=lambda sample: sample[0])
        if i in (0, len(self._samples)):
            return self._samples[max(i - 1, 0)][1]
        (before_s, before), (after_s, after) = self._samples[i - 1], self._samples[i]
        return between(before, after, (time_s - before_s) / (after_s - before_s))


def between(T_base_before: Pose, T_base_after: Pose, share: float) -> Pose:
    T_base_thing = T_base_before.copy()
    (shift, turn) = motion(T_base_before, T_base_after, _ORIGIN)
    move(T_base_thing, _ORIGIN, scale(shift, share), scale(turn, share))
    return T_base_thing
