"""The table as it lies at one replan: outlines, room for the tip, and ways round obstacles."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.spatial import ConvexHull

from mrogwm_core.control.goals import Aim, Place
from mrogwm_core.control.kinematics import R_BASE_TOOL_DOWN
from mrogwm_core.control.rules import Rules
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.geometry.outlines import DIRECTIONS, Outline, mirrored
from mrogwm_core.geometry.poses import Point, Points, Poses, make_pose
from mrogwm_core.planning.approach import Errand
from mrogwm_core.planning.floor_plan import FloorPlan, Map
from mrogwm_core.planning.footprint import Footprint
from mrogwm_core.scene.model import Scene

_POINTS = 400  # of each surface
_SOFT_TOLL, _HARD_TOLL = 5.0, 40.0
_GIVE_M = 0.004  # the most room that another object can be said to take from the tip


class Table:
    """What stays the same from replan to replan."""

    def __init__(self, scene: Scene, workspace: Workspace, rules: Rules) -> None:
        self.names, self.tool = list(scene.objects), scene.tool
        self.workspace, self.floor = workspace, FloorPlan(workspace)
        self.surfaces = [_thinned(model.surface()[0]) for model in scene.objects.values()]
        self.regions = list(rules.regions.values())
        self.left = [i for i, name in enumerate(self.names) if name in rules.leave]
        # Numba loads or compiles its code at the first call, which must not fall within a plan.
        poses = np.array([model.T_base_object for model in scene.objects.values()])
        errand = Layout(self, poses, R_BASE_TOOL_DOWN).errand(0, Place("", (0.0, 0.0)), ())
        errand.prices_m(poses[0], np.zeros(3))


def _thinned(points: Points) -> Points:
    """Even samples, and enough of the hull's corners to keep the outline."""
    rim = points[ConvexHull(points, qhull_options="QJ").vertices]
    spread = np.random.default_rng(0)
    rim = rim[np.unique((spread.normal(size=(100, 3)) @ rim.T).argmax(axis=1))]
    return np.vstack([rim, spread.choice(points, _POINTS - len(rim))]).astype(np.float64)


class Layout:
    def __init__(
        self, table: Table, T_base_objects: Poses, R_base_tool: Float[np.ndarray, "3 3"]
    ) -> None:
        self._table, self._floor, tool = table, table.floor, table.tool
        T_base_tool = make_pose(R_base_tool, np.array(table.workspace.min_m))
        self.footprints = [
            Footprint(surface, pose, tool, T_base_tool)
            for surface, pose in zip(table.surfaces, T_base_objects.astype(float), strict=True)
        ]
        hand, palm_m = (
            mirrored(tool.hand_outline(R_base_tool)),
            T_base_tool[2, 3] + tool.free_length_m,
        )
        self._barred = [
            region.outline() + (hand if region.top_m > palm_m else tool.stick_radius_m)
            for region in table.regions
        ]
        firm = [*self._barred, *(self.footprints[i].barred for i in table.left)]
        self._firm_m = np.minimum(self._floor.margin_m, self._floor.clearance_m(firm))
        self._gaps_m = np.array([self._floor.clearance_m([f.barred]) for f in self.footprints])

    def errand(self, index: int, aim: Aim, staying: Collection[int]) -> Errand:
        """Objects that need not stay can be shoved aside, so they count for less."""
        gives_m = np.array([3 if i in staying else 1 for i in range(len(self._gaps_m))]) * _GIVE_M
        gaps_m = np.maximum(self._gaps_m, -gives_m[:, None, None])
        room_m = np.minimum(self._firm_m, np.delete(gaps_m, index, 0).min(axis=0, initial=1.0))
        return Errand(index, aim, self.footprints[index], self._floor, room_m)

    def steered(self, errand: Errand, staying: Collection[int]) -> Errand:
        """With its aim moved aside, if the straight way leads into something that must stay."""
        footprint, aim, table = errand.footprint, errand.aim, self._table
        hard = [r.outline() for r in table.regions] + [self.footprints[i].body for i in table.left]
        soft = [self.footprints[i].body for i in staying if i != errand.index]
        if not hard + soft:
            return errand
        xy = footprint.T_base_object[:2, 3]
        own = mirrored(footprint.body - DIRECTIONS @ xy)
        girth_m = (np.maximum(own.min(), 0) + own.mean()) / 2 + 0.01
        toll = self._toll([s + girth_m for s in soft], [s + girth_m for s in hard])
        toll += _SOFT_TOLL * (self._floor.margin_m < girth_m)
        lure = self._floor.lure(toll, xy, xy + aim.way_m(footprint.T_base_object))
        if lure is None:
            return errand
        return replace(errand, aim=Place(aim.name, (lure[0], lure[1]), aim.tolerance_m))

    def delay_m(self, errand: Errand, p_base_tip: Point) -> Map | None:
        """Of the tip on its way to the best contact, by what it cannot simply hop over."""
        footprint = errand.footprint
        tall = [f.barred for f in self.footprints if f.is_tall and f is not footprint]
        if not tall + self._barred:
            return None
        best = errand.prices_m(footprint.T_base_object, p_base_tip).argmin()
        xy_contact = footprint.xy_base + footprint.ring[best, :2]
        toll = self._toll(tall, self._barred)
        # Where the contact itself is crowded, pushing away from it would look like a long way.
        near = np.linalg.norm(self._floor.xy_base - xy_contact, axis=2) < 0.03
        toll[near] = 1.0
        return self._floor.delay_m(toll, xy_contact)

    def _toll(self, soft: list[Outline], hard: list[Outline]) -> Map:
        inside = [self._floor.clearance_m(shapes) < 0 for shapes in (soft, hard)]
        return 1 + _SOFT_TOLL * inside[0] + _HARD_TOLL * (inside[1] | (self._floor.margin_m < 0))
