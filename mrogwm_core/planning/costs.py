"""Terms that draw a plan to the goal. All costs are in metres, so their shares can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from jaxtyping import Float

from mrogwm_core.control.goals import Aim
from mrogwm_core.dynamics.model import Rollouts
from mrogwm_core.planning.approach import Errand
from mrogwm_core.planning.floor_plan import Map
from mrogwm_core.planning.footprint import Footprint

Costs = Float[np.ndarray, "paths"]
_JUDGED = slice(2, None, 2)  # of a rollout's states
_GOAL_WEIGHT, _GOAL_FINAL = 1.5, 0.3
_FINE_M, _FINE_TRIPS = 0.01, 0.3  # a, without and with a yaw
_WAY_WEIGHT, _WAY_FINAL = 0.5, 0.5
_FINISHING_M = 0.03  # gained by being done with one object of several


class Cost(Protocol):
    def __call__(self, rollouts: Rollouts) -> Costs:
        """Score every rollout; lower is better."""


def total(terms: Sequence[Cost], rollouts: Rollouts) -> Costs:
    return np.sum([term(rollouts) for term in terms], axis=0)


def _over_time(values: Float[np.ndarray, "paths times"], final: float) -> Costs:
    """The mean rewards haste, and the last value stands for what is left to do."""
    return values.mean(axis=1) + final * values[:, -1]


@dataclass(frozen=True)
class GoalDistance:
    """Of each aim: e + a·ln(1 + e / tolerance), where e is the motion that is still needed.

    Each halving of e can take a trip round the object. The logarithm makes that worth its price.
    """

    aims: Sequence[tuple[int, Aim, Footprint, float]]  # each with its object's index, and a weight

    def __call__(self, rollouts: Rollouts) -> Costs:
        costs = np.zeros(len(rollouts.p_base_tips))
        for index, aim, footprint, weight in self.aims:
            need_m = footprint.need_m(aim, rollouts.T_base_objects[:, 1:, index])
            left_m = np.sqrt(np.einsum("pti,pti->pt", need_m, need_m))
            if aim.yaw_rad is None:
                left_m += _FINE_M * np.log1p(left_m / aim.tolerance_m)
            else:
                trip_m = footprint.ring[:, 4].sum() / 2
                left_m += _FINE_TRIPS * trip_m * np.log1p(left_m / (0.1 * footprint.lever_m(aim)))
            costs += _GOAL_WEIGHT * weight * _over_time(left_m, _GOAL_FINAL)
        return costs


@dataclass(frozen=True)
class GetBehind:
    """The tip's way to a useful push of the present object or, once that is done, of the next."""

    errand: Errand
    delay_m: Map | None  # by what the tool must go round
    then: Errand | None

    def __call__(self, rollouts: Rollouts) -> Costs:
        first, then = self.errand, self.then
        poses, tips = rollouts.T_base_objects[:, _JUDGED], rollouts.p_base_tips[:, _JUDGED]
        way_m = first.prices_m(poses[:, :, first.index], tips).min(axis=2)
        if self.delay_m is not None:
            way_m += first.floor.at(self.delay_m, tips[..., :2])
        unfinished = np.clip(first.aim.miss(poses[:, :, first.index]) - 0.5, 0, 1)
        if then is None:
            return _WAY_WEIGHT * _over_time(way_m * unfinished, _WAY_FINAL)
        between_m = then.prices_m(then.footprint.T_base_object, first.tip_when_done()).min()
        onward_m = then.prices_m(poses[:, :, then.index], tips).min(axis=2)
        onward_m *= np.clip(then.aim.miss(poses[:, :, then.index]) - 0.5, 0, 1)
        way_m = unfinished * (way_m + between_m + _FINISHING_M) + (1 - unfinished) * onward_m
        return _WAY_WEIGHT * _over_time(way_m, _WAY_FINAL)


@dataclass(frozen=True)
class Travel:
    """Breaks ties in favour of keeping still."""

    weight: float = 0.005

    def __call__(self, rollouts: Rollouts) -> Costs:
        steps_m = np.linalg.norm(np.diff(rollouts.p_base_tips, axis=1), axis=2)
        return self.weight * steps_m.sum(axis=1)
