"""Noticing that pushing gets nowhere."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from mrogwm_core.geometry.poses import Point, invert, transform
from mrogwm_core.planning.approach import Errand
from mrogwm_core.timing import REPLAN_PERIOD_S

_STUCK_OBJECT_M, _STUCK_TIP_M = 0.01, 0.05
_RECENT, _DUDS, _DUD_WIDTH_M = 3, 40, 0.025
_GAIN_M, _GAIN_SHARE = 0.002, 0.05
_STUCK_S, _IDLE_S = 6.0, 14.0
_DUD_GAIN_M, _DUD_TIP_M = 0.003, 0.03  # over the recent replans
_DUE_M, _FADE = 0.03, 0.95  # at each replan


class GaveUp(Exception):
    """The planner has nothing more to try. The message says why."""


class Record:
    """The least that has been left to do, and since when."""

    def __init__(self) -> None:
        self._left_m, self._since_s = math.inf, 0.0

    def age_s(self, now_s: float, left_m: float) -> float:
        if left_m < (1 - _GAIN_SHARE) * self._left_m - _GAIN_M:
            self._left_m, self._since_s = left_m, now_s
        return now_s - self._since_s


class Attempt:
    """One go at one object. Contacts that seem best and get nowhere grow dearer, until others win.

    It has stalled if even so nothing moves, or if the object gets no nearer.
    """

    def __init__(self) -> None:
        self._trail: deque[list[float]] = deque(maxlen=round(_STUCK_S / REPLAN_PERIOD_S) + 1)
        self._record, self.has_stalled, self._noted_s = Record(), False, -math.inf
        self._p_object_duds = np.empty((0, 3))
        self._dues_m = np.empty(0)

    def observe(self, now_s: float, errand: Errand, p_base_tip: Point) -> Errand:
        """Returns the errand, with the dues."""
        if now_s < self._noted_s + 0.91 * REPLAN_PERIOD_S:  # the counts below are at that rate
            return self._charged(errand)
        footprint, left_m, self._noted_s = errand.footprint, errand.left_m, now_s
        self._trail.append([*footprint.xy_base, *p_base_tip, left_m])
        trail = np.array(self._trail)
        spans_m = np.ptp(trail, axis=0)
        still = spans_m[:2].max() < _STUCK_OBJECT_M and spans_m[2:5].max() < _STUCK_TIP_M
        self.has_stalled = self._record.age_s(now_s, left_m) > _IDLE_S or (
            still and len(trail) == self._trail.maxlen
        )
        self._dues_m *= _FADE
        errand = self._charged(errand)
        if len(trail) > _RECENT:
            change = trail[-1] - trail[-1 - _RECENT]
            if change[5] > -_DUD_GAIN_M and np.linalg.norm(change[2:5]) < _DUD_TIP_M:
                best = errand.prices_m(footprint.T_base_object, p_base_tip).argmin()
                p_base = np.append(footprint.xy_base + footprint.ring[best, :2], footprint.floor_m)
                dud = transform(invert(footprint.T_base_object), p_base)
                self._p_object_duds = np.vstack([self._p_object_duds, dud])[-_DUDS:]
                self._dues_m = np.append(self._dues_m, _DUE_M)[-_DUDS:]
                errand = self._charged(errand)
        return errand

    def _charged(self, errand: Errand) -> Errand:
        footprint = errand.footprint
        duds = transform(footprint.T_base_object, self._p_object_duds)[:, :2] - footprint.xy_base
        apart_m = np.linalg.norm(footprint.ring[:, None, :2] - duds, axis=2)
        return replace(errand, dues_m=np.exp(-((apart_m / _DUD_WIDTH_M) ** 2)) @ self._dues_m)
