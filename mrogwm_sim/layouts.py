"""Random packed layouts and tool starts, by the rules of docs/benchmark.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Float

from mrogwm_core.errors import InputError
from mrogwm_core.geometry.poses import Point, displacement, make_pose, transform, yaw_pose
from mrogwm_core.geometry.tool import Tool
from mrogwm_sim.objects import Shape
from mrogwm_sim.table import CONTROL_HZ, TABLE_CENTRE_M
from mrogwm_sim.world import PARKED_M, TOOL, ObjectPoses, World, upright_tool

Orientations = Float[np.ndarray, "objects 3 3"]
_ANGLES = np.linspace(0, 2 * np.pi, 180, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_CLEARANCE_M = 0.004
_spheres = cache(Tool.spheres)
OUTLINE_REACH_M = 0.79  # from the base


@dataclass(frozen=True)
class Layout:
    shapes: list[Shape]
    T_base_objects: ObjectPoses

    def world(self, p_base_tip: Point) -> World:
        """A new one each time, since a used PhysX scene does not repeat itself."""
        world = World(self.shapes)
        world.place_objects(self.T_base_objects)
        world.place_tool(p_base_tip)
        return world


def draw_layout(
    world: World, rng: np.random.Generator, keep: Orientations | None = None, attempts: int = 300
) -> ObjectPoses:
    """Settled poses, with the world left in them. `keep` fixes which face is down."""
    world.place_tool(PARKED_M)
    stands = _stand_as_scanned(world) if keep is None else []
    for _ in range(attempts):
        resting = _draw_orientations(world.shapes, stands, rng) if keep is None else keep
        T_base_objects = _pack(world.shapes, resting, rng)
        if _within_bounds(world.shapes, T_base_objects):
            T_base_objects = _settle(world, T_base_objects)
            if world.at_rest() and _within_bounds(world.shapes, T_base_objects):
                return T_base_objects
    names = ", ".join(shape.name for shape in world.shapes)
    raise InputError(f"None of {attempts} layouts of {names} came to rest within the arm's reach.")


def draw_tool_start(
    shapes: Sequence[Shape],
    T_base_objects: ObjectPoses,
    rng: np.random.Generator,
    tool: Tool = TOOL,
) -> Point:
    for _ in range(10_000):
        p_base_tip = TABLE_CENTRE_M + np.array([*_in_disc(0.25, rng), 0.02])
        if np.hypot(*p_base_tip[:2]) <= 0.8 and tool_is_clear(
            shapes, T_base_objects, p_base_tip, tool
        ):
            return p_base_tip
    raise InputError("The objects leave no room for the tool to start in.")


def tool_is_clear(
    shapes: Sequence[Shape], T_base_objects: ObjectPoses, p_base_tip: Point, tool: Tool = TOOL
) -> bool:
    centres = transform(upright_tool(p_base_tip), _spheres(tool)[:, :3])
    for shape, T_base_object in zip(shapes, T_base_objects, strict=True):
        hull = shape.outer_hull
        normals = hull.face_normals @ T_base_object[:3, :3].T
        offsets = (normals * transform(T_base_object, hull.triangles[:, 0])).sum(axis=1)
        gaps_m = (centres @ normals.T - offsets).max(axis=1) - _spheres(tool)[:, 3]
        if gaps_m.min() < _CLEARANCE_M:
            return False
    return True


def _in_disc(radius_m: float, rng: np.random.Generator) -> Float[np.ndarray, "2"]:
    angle = rng.uniform(0, 2 * np.pi)
    return radius_m * np.sqrt(rng.random()) * np.array([np.cos(angle), np.sin(angle)])


def _settle(world: World, T_base_objects: ObjectPoses) -> ObjectPoses:
    world.place_objects(T_base_objects)
    for _ in range(2 * CONTROL_HZ):
        world.step()
    return world.T_base_objects()


def _stand_as_scanned(world: World) -> list[bool]:
    apart = [
        (0.8, 0.5 * (i % 5) - 1.0, -s.outer_hull.bounds[0, 2]) for i, s in enumerate(world.shapes)
    ]
    before = make_pose(np.eye(3), np.array(apart))
    _, turn_rad = displacement(before, _settle(world, before))
    return list(turn_rad < np.radians(20))


def _draw_orientations(
    shapes: Sequence[Shape], stands: Sequence[bool], rng: np.random.Generator
) -> Orientations:
    orientations = []
    for shape, can_stand in zip(shapes, stands, strict=True):
        if rng.random() < 0.7 and can_stand:
            orientations.append(np.eye(3))
        else:
            poses, chances = shape.stable_poses
            orientations.append(poses[rng.choice(len(poses), p=chances)])
    return np.array(orientations)


def _pack(shapes: Sequence[Shape], resting: Orientations, rng: np.random.Generator) -> ObjectPoses:
    T_base_objects = np.empty((len(shapes), 4, 4))
    far_sides: list[Float[np.ndarray, "directions"]] = []  # of the outlines placed so far
    for i in rng.permutation(len(shapes)):
        pose = yaw_pose(rng.uniform(0, 2 * np.pi), np.zeros(3)) @ make_pose(resting[i], np.zeros(3))
        vertices = transform(pose, shapes[i].outer_hull.vertices)
        extents = vertices[:, :2] @ _DIRECTIONS.T
        offset = _in_disc(0.04, rng)
        outward = offset / np.linalg.norm(offset)
        places = TABLE_CENTRE_M[:2] + offset + np.arange(0, 1, 0.001)[:, None] * outward
        near_sides = extents.min(axis=0) + places @ _DIRECTIONS.T
        # Convex outlines are apart if some direction separates them.
        free = np.ones(len(places), bool)
        for far_side in far_sides:
            free &= (near_sides - far_side).max(axis=1) >= _CLEARANCE_M
        place = places[free.argmax()] if free.any() else places[-1]
        far_sides.append(extents.max(axis=0) + _DIRECTIONS @ place)
        pose[:3, 3] = (*place, 0.0002 - vertices[:, 2].min())
        T_base_objects[i] = pose
    return T_base_objects


def _within_bounds(shapes: Sequence[Shape], T_base_objects: ObjectPoses) -> bool:
    return all(
        np.linalg.norm(pose[:2, 3] - TABLE_CENTRE_M[:2]) <= 0.2
        and np.linalg.norm(transform(pose, shape.outer_hull.vertices)[:, :2], axis=1).max()
        <= OUTLINE_REACH_M
        for shape, pose in zip(shapes, T_base_objects, strict=True)
    )
