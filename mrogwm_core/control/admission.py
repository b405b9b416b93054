"""Why a goal cannot be met, found before anything moves."""

from collections.abc import Collection, Mapping
from itertools import combinations

import numpy as np
from jaxtyping import Float

from mrogwm_core.control.goals import Goal, Outside, Place
from mrogwm_core.control.rules import Rules
from mrogwm_core.control.settings import ControlSettings
from mrogwm_core.control.workspace import Workspace
from mrogwm_core.errors import require
from mrogwm_core.geometry.outlines import DIRECTIONS, Outline, outline, overlap_m, turned
from mrogwm_core.geometry.poses import Points, Pose, transform
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.scene.model import Scene

Spots = Float[np.ndarray, "yaws 128"]
_SCAN_ERROR_M = 0.008  # outlines that touch can seem to overlap by this much
_GRAZE_M = 0.002  # into a keep-out region, of an arm that was stopped at its edge
_OUTSIDE_M = 0.005  # an arm that stopped at the boundary may be measured just beyond it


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
    covers = {}
    for aim in goal.aims:
        surface, T_base_object = scene.objects[aim.name].surface()[0], T_base_objects[aim.name]
        if isinstance(aim, Place):
            _require_point(aim, workspace, rules)
            covers[aim.name] = _clear_of(fixed, aim.name, spots(aim, surface, T_base_object))
        if aim.miss(T_base_object) < 1:
            continue
        margin_m = workspace.margin_m(transform(T_base_object, surface)[:, :2]).max()
        require(margin_m > -scene.tool.stick_radius_m, f"{aim.name} lies out of reach")
        if isinstance(aim, Outside):
            _require_exit(aim, spots(Place("", (0, 0)), surface, T_base_object), workspace, fixed)
    for a, b in combinations(covers, 2):
        if overlap_m(covers[a][0], covers[b][0]) >= _SCAN_ERROR_M:
            depth_m = overlap_m(covers[a][:, None], covers[b]).min()
            require(depth_m < _SCAN_ERROR_M, f"the goals of {a} and {b} overlap by {depth_m:.3f} m")


def spots(place: Place, p_object_surface: Points, T_base_object: Pose) -> Spots:
    """What the object covers at its goal. With a free yaw, at the present one and then others."""
    offsets = p_object_surface @ T_base_object[:2, :3].T
    shape = outline(turned(offsets, place.turn_rad(T_base_object)))
    turns = range(0, len(shape) if place.yaw_rad is None else 1, 4)
    return DIRECTIONS @ place.xy_base + np.array([np.roll(shape, turn) for turn in turns])


def _clear_of(fixed: Mapping[str, Outline], name: str, covers: Spots) -> Spots:
    for what, shape in fixed.items():
        covers = covers[overlap_m(covers, shape) < _SCAN_ERROR_M]
        require(len(covers), f"at its goal, {name} would overlap {what}")
    return covers


def _require_exit(
    aim: Outside, about_origin: Spots, workspace: Workspace, fixed: Mapping[str, Outline]
) -> None:
    xs_m = np.arange(-workspace.reach_m, workspace.reach_m, _SCAN_ERROR_M)
    exits = np.array([(x, side * aim.half_width_m) for x in xs_m for side in (-1, 1)])
    exits = exits[workspace.margin_m(exits) > 0]
    require(len(exits), f"the workspace does not reach out of the strip of ±{aim.half_width_m:g} m")
    covers = (about_origin[::2, None] + exits @ DIRECTIONS.T).reshape(-1, len(DIRECTIONS))
    for shape in fixed.values():
        covers = covers[overlap_m(covers, shape) < _SCAN_ERROR_M]
    require(len(covers), f"the rules leave {aim.name} no way out of the strip")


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


def require_start(
    T_base_tool: Pose, tool: Tool, workspace: Workspace, rules: Rules, limits: ControlSettings
) -> None:
    tip = T_base_tool[:3, 3]
    tilt_deg = np.degrees(np.arccos(np.clip(-T_base_tool[2, 2], -1, 1)))
    require(
        np.linalg.norm(workspace.clip(tip) - tip) <= _OUTSIDE_M,
        f"the tool, at {tip.round(3)}, is outside the workspace; move it inside first",
    )
    require(
        tilt_deg <= limits.max_tilt_deg,
        f"the tool is tilted by {tilt_deg:.0f}°; its z axis must point down",
    )
    for name, region in rules.regions.items():
        require(
            region.tool_depth_m(tip, tool, T_base_tool[:3, :3]) <= _GRAZE_M,
            f"the stick or the hand is in the keep-out region '{name}'; move it out first",
        )
