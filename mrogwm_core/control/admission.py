"""Why a goal cannot be met, found before anything moves."""

from collections.abc import Collection, Mapping
from itertools import combinations

import numpy as np

from mrogwm_core.control.goals import Goal, Outside, Place
from mrogwm_core.control.rules import Rules
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.errors import require
from mrogwm_core.geometry.outlines import DIRECTIONS, Outline, outline, overlap_m, turned
from mrogwm_core.geometry.poses import Points, Pose, transform
from mrogwm_core.scene.model import Scene

_SCAN_ERROR_M = 0.008  # outlines that touch can seem to overlap by this much


def require_known(name: str, names: Collection[str]) -> None:
    require(name in names, f"there is no object '{name}'; the scene has {', '.join(names)}")


def admit(
    goal: Goal, scene: Scene, T_base_objects: Mapping[str, Pose], workspace: Workspace, rules: Rules
) -> None:
    names = [aim.name for aim in goal.aims]
    require(names, f"there is no object to {goal.task}")
    require(len(set(names)) == len(names), "an object has two aims")
    for name in (*names, *rules.leave):
        require_known(name, scene.objects)
    fixed = {
        f"the keep-out region '{name}'": region.outline() for name, region in rules.regions.items()
    }
    for name in rules.leave:
        require(name not in names, f"{name} is to be left where it is")
        surface = transform(T_base_objects[name], scene.objects[name].surface()[0])
        fixed[f"{name}, which is to be left where it is"] = outline(surface)
    spots = {}
    for aim in goal.aims:
        if isinstance(aim, Outside):
            _require_exit(aim, workspace)
            continue
        _require_point(aim, workspace, rules)
        spots[aim.name] = spot(aim, scene.objects[aim.name].surface()[0], T_base_objects[aim.name])
        for what, shape in fixed.items():
            require(
                overlap_m(spots[aim.name], shape) < _SCAN_ERROR_M,
                f"at its goal, {aim.name} would overlap {what}",
            )
    for a, b in combinations(spots, 2):
        depth_m = overlap_m(spots[a], spots[b])
        require(depth_m < _SCAN_ERROR_M, f"the goals of {a} and {b} overlap by {depth_m:.3f} m")


def spot(place: Place, p_object_surface: Points, T_base_object: Pose) -> Outline:
    """What the object covers at its goal. With a free yaw, what it covers at every yaw."""
    offsets = p_object_surface @ T_base_object[:2, :3].T
    shape = outline(turned(offsets, place.turn_rad(T_base_object)))
    return DIRECTIONS @ place.xy_base + (max(shape.min(), 0) if place.yaw_rad is None else shape)


def _require_exit(aim: Outside, workspace: Workspace) -> None:
    require(
        aim.half_width_m < max(-workspace.min_m[1], workspace.max_m[1]),
        f"the workspace does not reach out of the strip of ±{aim.half_width_m:g} m",
    )


def _require_point(place: Place, workspace: Workspace, rules: Rules) -> None:
    xy, point = np.array(place.xy_base), "({:.4g}, {:.4g})".format(*place.xy_base)
    require(np.isfinite([*xy, place.yaw_rad or 0]).all(), f"the goal {point} is not a finite point")
    outside_m = -workspace.margin_m(xy)
    require(
        outside_m <= 0,
        f"the goal {point} is out of reach, {outside_m:.3g} m outside the workspace "
        f"(x {workspace.min_m[0]} to {workspace.max_m[0]}, y {workspace.min_m[1]} to "
        f"{workspace.max_m[1]}, within {workspace.reach_m:.3g} m of the base)",
    )
    for name, region in rules.regions.items():
        require(region.depth_m(xy) < 0, f"the goal {point} is in the keep-out region '{name}'")
