"""How far the tip is from a useful push. This lets a 4 s horizon solve much longer tasks."""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from numba import njit

from mrogwm_core.control.goals import Aim
from mrogwm_core.geometry.outlines import turned
from mrogwm_core.geometry.poses import Points, Poses
from mrogwm_core.planning.floor_plan import CELL_M, FloorPlan, Map
from mrogwm_core.planning.footprint import CONTACTS, Footprint

_PUSHING_HEIGHT_M = 0.02  # above the floor, at most
_GRAZE_M = 0.003
_ASKEW_M = 0.25  # the price of a push at right angles to the best
_CRAMPED = 12.0  # that of each metre of room that the tip lacks


@njit(cache=True, fastmath=True)
def _ways(ring: np.ndarray, tip: np.ndarray, top_m: float, low_m: float, out: np.ndarray) -> None:
    """From a tip in the ring's frame to each contact: round the outline, or over the top."""
    descent_m, hop_m = max(tip[2] - low_m, 0), 2 * max(top_m + _GRAZE_M - max(tip[2], low_m), 0)
    hop_m += max(low_m - tip[2], 0)
    nearest, nearest_m = 0, 1e9
    for k in range(CONTACTS):
        x, y = tip[0] - ring[k, 0], tip[1] - ring[k, 1]
        straight_m = math.sqrt(x * x + y * y)
        hidden = x * ring[k, 2] + y * ring[k, 3] < -_GRAZE_M
        out[k] = descent_m + straight_m + (hop_m if hidden else 0.0)
        if straight_m < nearest_m:
            nearest, nearest_m = k, straight_m
    out[nearest] = descent_m + nearest_m
    for step in range(CONTACTS):
        k, after = (nearest + step) % CONTACTS, (nearest + step + 1) % CONTACTS
        out[after] = min(out[after], out[k] + ring[k, 4])
        k, before = (nearest - step) % CONTACTS, (nearest - step - 1) % CONTACTS
        out[before] = min(out[before], out[k] + ring[before, 4])


@njit(cache=True, fastmath=True)
def _sample(grid: Map, row: float, column: float) -> float:
    row = min(max(row, 0.0), grid.shape[0] - 1.001)
    column = min(max(column, 0.0), grid.shape[1] - 1.001)
    i, j = int(row), int(column)
    u, v = row - i, column - j
    near, far = (
        (1 - v) * grid[i, j] + v * grid[i, j + 1],
        (1 - v) * grid[i + 1, j] + v * grid[i + 1, j + 1],
    )
    return (1 - u) * near + u * far


@njit(cache=True, fastmath=True)
def _prices(
    ring: np.ndarray,
    effects: np.ndarray,
    heights_m: tuple[float, float],
    room_m: Map,
    states: np.ndarray,
    weights: tuple[float, float],
) -> np.ndarray:
    """A state is the tip and the unit need in the ring's frame, the centre's cell, and the yaw."""
    prices, fits = np.empty((len(states), CONTACTS)), np.empty(CONTACTS)
    for n, state in enumerate(states):
        _ways(ring, state, *heights_m, prices[n])
        for k in range(CONTACTS):
            fits[k] = -1.0
            for e in effects[k]:
                fits[k] = max(fits[k], e[0] * state[3] + e[1] * state[4] + e[2] * state[5])
        best, cosine, sine = fits.max(), math.cos(state[8]) / CELL_M, math.sin(state[8]) / CELL_M
        for k in range(CONTACTS):
            x, y = ring[k, 0], ring[k, 1]
            free_m = _sample(
                room_m, state[6] + cosine * x - sine * y, state[7] + sine * x + cosine * y
            )
            prices[n, k] += weights[0] * (best - fits[k]) + weights[1] * max(-free_m, 0.0)
    return prices


@dataclass(frozen=True)
class Errand:
    """One object and its aim, among the others as they lie now."""

    index: int
    aim: Aim
    footprint: Footprint
    floor: FloorPlan
    room_m: Map  # for the tip
    dues_m: Float[np.ndarray, "contacts"] | float = 0.0

    @property
    def left_m(self) -> float:
        return float(np.linalg.norm(self.footprint.need_m(self.aim, self.footprint.T_base_object)))

    def prices_m(
        self, T_base_object: Poses, p_base_tips: Points
    ) -> Float[np.ndarray, "*batch contacts"]:
        """The way to each contact, plus dues if it pushes askew or the tip has no room there."""
        footprint = self.footprint
        centres, yaws = footprint.placed(T_base_object)
        need = footprint.need_m(self.aim, T_base_object)
        need /= np.linalg.norm(need, axis=-1, keepdims=True) + 1e-9
        columns = [
            turned(p_base_tips[..., :2] - centres, -yaws),
            p_base_tips[..., 2:],
            turned(need[..., :2], -yaws),
            need[..., 2:],
            self.floor.cells(centres),
            np.asarray(yaws)[..., None],
        ]
        # The higher the hand meets an object, the sooner that topples.
        rise_m = min((footprint.top_m - footprint.floor_m) / 2, _PUSHING_HEIGHT_M)
        low_m = footprint.floor_m + (0.0 if footprint.is_tall else rise_m)
        prices_m = _prices(
            footprint.ring,
            footprint.effects(self.aim),
            (footprint.top_m, low_m),
            self.room_m,
            np.concatenate(columns, axis=-1).reshape(-1, 9),
            (_ASKEW_M, _CRAMPED),
        )
        return prices_m.reshape(*centres.shape[:-1], CONTACTS) + self.dues_m

    def tip_when_done(self) -> Points:
        """Roughly, after a straight push."""
        footprint = self.footprint
        way_m = self.aim.way_m(footprint.T_base_object)
        back = (footprint.ring[:, :2] @ way_m).argmin()
        return np.append(footprint.xy_base + way_m + footprint.ring[back, :2], footprint.floor_m)
