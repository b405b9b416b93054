"""The goals of the benchmark's three tasks, as they are asked for and as they are judged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from mrogwm_core.control.goals import Goal, Task, Wish
from mrogwm_core.errors import InputError
from mrogwm_core.geometry.outlines import DIRECTIONS, Outline, outline, overlap_m
from mrogwm_core.geometry.poses import Point, Pose, transform
from mrogwm_core.scene.views import default_name
from mrogwm_sim.layouts import OUTLINE_REACH_M, Layout, draw_tool_start
from mrogwm_sim.objects import Shape
from mrogwm_sim.table import TABLE_CENTRE_M

_LIMITS_S = {"push": 60.0, "clear": 60.0, "arrange": 120.0}  # of each part of a goal
_YAW_FREE = ("014_lemon", "062_dice")
_SPREAD_M = 0.15


@dataclass(frozen=True)
class Episode:
    layout: Layout
    p_base_tip: Point
    goal: Goal  # for `arrange`, with the true meshes' axes, which the planner is not told
    wishes: Sequence[Wish]  # what it is told instead
    seed: int  # for the planner

    @property
    def part_limit_s(self) -> float:
        return _LIMITS_S[self.goal.task]


def draw_episode(task: Task, layout: Layout, rng: np.random.Generator) -> Episode:
    names = [default_name(i + 1) for i in range(len(layout.shapes))]
    goal, wishes = Goal.push(names[rng.integers(len(names))], _draw_point(rng)), []
    p_base_tip = draw_tool_start(layout.shapes, layout.T_base_objects, rng)
    seed = int(rng.integers(2**31))
    if task == "clear":
        goal = Goal.clear(names)
    elif task == "arrange":
        wishes = _draw_wishes(names, layout, rng)
        surfaces = [trimesh.sample.sample_surface(s.mesh, 4000, seed=0)[0] for s in layout.shapes]
        goal = Goal.arrange(map(Wish.place, wishes, surfaces, layout.T_base_objects))
    return Episode(layout, p_base_tip, goal, wishes, seed)


def _draw_point(rng: np.random.Generator) -> tuple[float, float]:
    x, y = (TABLE_CENTRE_M[:2] + rng.uniform(-_SPREAD_M, _SPREAD_M, 2)).tolist()
    return x, y


def _draw_wishes(names: list[str], layout: Layout, rng: np.random.Generator) -> list[Wish]:
    placed = list(zip(names, layout.shapes, layout.T_base_objects, strict=True))
    for _ in range(100_000):
        wishes: list[Wish] = []
        taken: list[Outline] = []
        for name, shape, T_base_object in placed:
            turn = Rotation.from_rotvec([0, 0, rng.uniform(-np.pi, np.pi)]).as_matrix()
            R_base_object, xy = turn @ T_base_object[:3, :3], _draw_point(rng)
            points = shape.outer_hull.vertices @ R_base_object[:2].T + xy
            spot = outline(points)
            too_far = np.linalg.norm(points, axis=1).max() > OUTLINE_REACH_M
            if too_far or any(overlap_m(spot, other) > 0 for other in taken):
                break
            taken.append(spot)
            wishes.append(
                Wish(name, xy, None if _is_round(shape, T_base_object) else R_base_object)
            )
        else:
            return wishes
    raise InputError(f"No arrangement of {', '.join(s.name for s in layout.shapes)} has room.")


def _is_round(shape: Shape, T_base_object: Pose) -> bool:
    xy = transform(T_base_object, shape.outer_hull.vertices)[:, :2]
    radii_m = outline(xy) - DIRECTIONS @ (xy.min(axis=0) + xy.max(axis=0)) / 2
    return shape.name in _YAW_FREE or bool(radii_m.max() <= 1.1 * radii_m.min())
