"""One goal, pursued: at each replan, which object to push, what to score and what to try."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from mrogwm_core.control.admission import spots
from mrogwm_core.control.goals import Aim, Goal, Place
from mrogwm_core.dynamics.model import Rollouts
from mrogwm_core.geometry.outlines import heading
from mrogwm_core.geometry.poses import Point
from mrogwm_core.planning import costs
from mrogwm_core.planning.agenda import queue, tour
from mrogwm_core.planning.approach import Errand
from mrogwm_core.planning.layout import Layout, Table
from mrogwm_core.planning.stakes import Mood, hazard_terms
from mrogwm_core.planning.stalls import Attempt, GaveUp, Record
from mrogwm_core.timing import REPLAN_PERIOD_S

_SETTLING_STEPS, _TRIES_S = 8, 1.25
_SHOVE_M, _SHOVE_S = 0.08, 3.5
_SETBACK_M = 0.4
_CAUTIOUS_S = 6.0
_LOYALTY_M = 0.06  # what another order of clearing must save
# Of objects that are not the present one, against its 1.
_CLEARED_NEXT, _PLACED_NEXT, _PLACED = 0.7, 0.1, 2.0


class Brief(NamedTuple):
    terms: list[costs.Cost]
    errand: Errand | None  # None if the tool should keep still


class Pushing:
    def __init__(
        self,
        goal: Goal,
        table: Table,
        R_base_tool: Float[np.ndarray, "3 3"],
        patience_s: float,
        rng: np.random.Generator,
    ) -> None:
        self.goal, self._table, self._R_base_tool, self._rng = goal, table, R_base_tool, rng
        self._aims = {table.names.index(aim.name): aim for aim in goal.aims}
        self._patience_s, self._record = patience_s * np.sqrt(goal.parts), Record()
        self._arrivals = dict.fromkeys(self._aims, _TRIES_S)  # for how long each would have done
        self._briefed_s = -np.inf
        self._setbacks_m: defaultdict[tuple[int, Aim], float] = defaultdict(float)
        self._focus: tuple[int, Aim] | None = None
        self._attempt = Attempt()
        self._caution = 1.0  # wanes without progress, when a risk beats giving up
        self._shove: tuple[float, Place] | None = None  # until when, and where to

    def brief(self, now_s: float, if_still: Rollouts) -> Brief:
        """`if_still` is what happens if the tool stops."""
        layout = Layout(self._table, if_still.T_base_objects[0, 0], self._R_base_tool)
        since_s, self._briefed_s = min(now_s - self._briefed_s, REPLAN_PERIOD_S), now_s
        done = [i for i in self._aims if self._has_arrived(i, if_still, since_s)]
        if len(done) == len(self._aims):
            return Brief([costs.Travel()], None)
        tip, staying = if_still.p_base_tips[0, -1], done if self.goal.task == "arrange" else []
        errands = {i: layout.errand(i, a, staying) for i, a in self._aims.items() if i not in done}
        order = self._order(errands, tip)
        self._check_progress(now_s, order)
        first = self._persist(now_s, order[0], tip)
        shoving = self._shove is not None
        first = first if shoving else layout.steered(first, staying)
        then = order[1] if self.goal.task == "clear" and len(order) > 1 and not shoving else None
        later = _CLEARED_NEXT if self.goal.task == "clear" else _PLACED_NEXT
        aims = [(first.index, first.aim, first.footprint, 1.0)]
        aims += [
            (i, aim, layout.footprints[i], _PLACED if i in staying else later)
            for i, aim in self._aims.items()
            if i != first.index
        ]
        terms: list[costs.Cost] = [
            costs.GoalDistance(aims),
            costs.GetBehind(first, layout.delay_m(first, tip), then),
            costs.Travel(),
        ]
        needed = np.array([i in errands for i in range(len(layout.footprints))])
        mood = Mood(self._caution, shoving, first.index if self.goal.task == "arrange" else None)
        terms += hazard_terms(self._table, layout.footprints, self._R_base_tool, needed, mood)
        return Brief(terms, first)

    def _has_arrived(self, index: int, if_still: Rollouts, since_s: float) -> bool:
        """Well inside the tolerance, or anywhere inside it after a few tries to do better."""
        miss = self._aims[index].miss(if_still.T_base_objects[0, 1:_SETTLING_STEPS, index]).max()
        self._arrivals[index] = (self._arrivals[index] + since_s) * (miss < 1)
        if miss < 0.7:
            self._arrivals[index] = 2 * _TRIES_S
        return bool(self._arrivals[index] >= _TRIES_S)

    def _order(self, errands: dict[int, Errand], tip: Point) -> list[Errand]:
        dues_m = self._setbacks_m.copy()
        if self._focus:
            dues_m[self._focus] -= _LOYALTY_M if self.goal.task == "clear" else 10.0
        if self.goal.task == "clear":
            return tour(errands, dues_m, tip)
        covers = {
            i: spots(e.aim, self._table.surfaces[i], e.footprint.T_base_object)[0]
            for i, e in errands.items()
            if isinstance(e.aim, Place)
        }
        return queue(errands, covers, dues_m, tip)

    def _check_progress(self, now_s: float, order: list[Errand]) -> None:
        left_m = sum(errand.left_m + 0.05 for errand in order)
        age_s = self._record.age_s(now_s, left_m)
        self._caution = 0.5 ** max(age_s / _CAUTIOUS_S - 1, 0)
        if age_s <= self._patience_s:
            return
        errand = max(order, key=lambda e: self._setbacks_m[e.index, e.aim])
        raise GaveUp(f"no progress for {self._patience_s:.0f} s: {_trouble(errand)}")

    def _persist(self, now_s: float, errand: Errand, tip: Point) -> Errand:
        """After a stall, the object is shoved somewhere else, and then others get their turn."""
        key = errand.index, errand.aim
        if key != self._focus:
            self._focus, self._attempt, self._shove = key, Attempt(), None
        if self._shove and now_s >= self._shove[0]:
            self._focus = self._shove = None
            self._setbacks_m[key] += _SETBACK_M
        elif not self._shove:
            errand = self._attempt.observe(now_s, errand, tip)
            if self._attempt.has_stalled:
                self._shove = now_s + _SHOVE_S, self._somewhere_else(errand, tip)
        return replace(errand, aim=self._shove[1]) if self._shove else errand

    def _somewhere_else(self, errand: Errand, tip: Point) -> Place:
        """A random way that the tip can soon push it, and that leads where there is room."""
        T_base_object = errand.footprint.T_base_object
        places = T_base_object[:2, 3] + min(_SHOVE_M, 0.02 + errand.left_m) * heading(
            self._rng.uniform(0, 2 * np.pi, 6)
        )

        def price_m(place: Place) -> float:
            room_m = errand.floor.at(errand.room_m, np.array(place.xy_base))
            way_m = replace(errand, aim=place).prices_m(T_base_object, tip).min()
            return float(way_m - 5 * np.minimum(room_m, _SHOVE_M))

        return min((Place(errand.aim.name, (x, y)) for x, y in places), key=price_m)


def _trouble(errand: Errand) -> str:
    footprint, name = errand.footprint, errand.aim.name
    need_m = footprint.need_m(errand.aim, footprint.T_base_object)
    best = (footprint.effects(errand.aim) @ need_m).max(axis=1).argmax()
    xy_contact = footprint.xy_base + footprint.ring[best, :2]
    if errand.floor.at(errand.floor.margin_m, xy_contact) < 0:
        return f"the side of {name} that must be pushed is out of reach"
    if errand.floor.at(errand.room_m, xy_contact) < 0:
        return f"the tool has no room behind {name}"
    return f"{name} does not move as it should"
