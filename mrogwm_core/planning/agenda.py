"""Which object to push next. One is kept to until it is done or given up, so nothing dithers."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations, product

import numpy as np

from mrogwm_core.control.goals import Aim, Outside
from mrogwm_core.geometry.outlines import DIRECTIONS, Outline, overlap_m
from mrogwm_core.geometry.poses import Point
from mrogwm_core.planning.approach import Errand

_TOUR = 5  # the nearest objects, whose every order and side is compared
_IN_THE_WAY_M, _TALL_M = 0.3, 0.3


def tour(
    errands: Mapping[int, Errand], dues_m: Mapping[tuple[int, Aim], float], p_base_tip: Point
) -> list[Errand]:
    """For clearing: the order and sides with the least travel. `dues_m` weigh on the first."""
    near = sorted(
        errands.values(), key=lambda e: float(np.linalg.norm(e.footprint.xy_base - p_base_tip[:2]))
    )[:_TOUR]
    legs = [
        replace(e, aim=replace(e.aim, side=side))
        for e in near
        for side in (-1, 1)
        if isinstance(e.aim, Outside)
    ]
    tips = np.array([p_base_tip, *(leg.tip_when_done() for leg in legs)])
    lengths_m = np.column_stack([_travel_m(leg, tips) for leg in legs])
    lengths_m[0] += [dues_m.get((leg.index, leg.aim), 0.0) for leg in legs]
    orders = 2 * np.array(list(permutations(range(len(near)))))
    sides = np.array(list(product((0, 1), repeat=len(near))))
    tours = (orders[:, None] + sides).reshape(-1, len(near))
    totals_m = lengths_m[0, tours[:, 0]] + lengths_m[tours[:, :-1] + 1, tours[:, 1:]].sum(axis=1)
    return [legs[i] for i in tours[totals_m.argmin()]]


def _travel_m(errand: Errand, p_base_tips: np.ndarray) -> np.ndarray:
    pose, footprint = errand.footprint.T_base_object, errand.footprint
    ways_m = errand.prices_m(np.broadcast_to(pose, (len(p_base_tips), 4, 4)), p_base_tips)
    way_m = errand.aim.way_m(pose)
    lane = footprint.xy_base + np.linspace(0, 1, 8)[:, None] * way_m
    barred_m = np.maximum(-errand.floor.at(errand.room_m, lane) - 0.005, 0).max()
    return ways_m.min(axis=1) + np.linalg.norm(way_m) + 10 * barred_m


def queue(
    errands: Mapping[int, Errand],
    spots: Mapping[int, Outline],
    dues_m: Mapping[tuple[int, Aim], float],
    p_base_tip: Point,
) -> list[Errand]:
    """For placing: first those whose spots are free, and last those that would bar the hand."""

    def price_m(errand: Errand) -> float:
        footprint = errand.footprint
        others = [e.footprint.body for e in errands.values() if e is not errand]
        taken = sum(overlap_m(spots[errand.index], body) > 0 for body in others)
        # Large objects need room to turn, which there is more of at the start.
        size_m = (footprint.body - DIRECTIONS @ footprint.xy_base).max()
        return (
            float(errand.prices_m(footprint.T_base_object, p_base_tip).min())
            + dues_m.get((errand.index, errand.aim), 0.0)
            + _IN_THE_WAY_M * taken
            + _TALL_M * footprint.is_tall
            - 3 * size_m
        )

    return sorted(errands.values(), key=price_m)
