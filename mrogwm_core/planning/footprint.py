"""An object as the tool meets it, seen from above, and what a push at each point would do."""

from functools import cached_property

import numpy as np
from jaxtyping import Float

from mrogwm_core.control.goals import Aim
from mrogwm_core.geometry.outlines import (
    ANGLES,
    Angles,
    Outline,
    Places,
    bearing,
    corners,
    heading,
    long_axis,
    mirrored,
    outline,
    turned,
)
from mrogwm_core.geometry.poses import Points, Pose, Poses, transform
from mrogwm_core.geometry.tool import Tool

CONTACTS = 64
SLANTS_RAD = np.array([0.0, -0.25, 0.25])  # of a push from the normal, within the friction cone
_CORNER_M = 0.01  # a radian of the outline's turning gets as many contacts as this much length
_LEVER_M, _FREE_LEVER, _SLACK = 0.02, 0.7, 0.4


class Footprint:
    def __init__(
        self, p_object_surface: Points, T_base_object: Pose, tool: Tool, T_base_tool: Pose
    ) -> None:
        """`T_base_tool` gives the tool's orientation, and the height at which it pushes."""
        self._p_base = p_base = transform(T_base_object, p_object_surface)
        self.T_base_object, self._stick_m = T_base_object, tool.stick_radius_m
        self.p_object_centre = p_object_surface.mean(axis=0)
        self.xy_base, self.top_m = p_base[:, :2].mean(axis=0), float(p_base[:, 2].max())
        self.floor_m = float(T_base_tool[2, 3])
        self.gyration_m = float(np.sqrt(p_base[:, :2].var(axis=0).sum()))
        self.body: Outline = outline(p_base)
        self.barred: Outline = self.body + tool.stick_radius_m  # to the tip
        high = p_base[:, 2] > self.floor_m + tool.free_length_m
        self.is_tall = bool(high.any())
        if self.is_tall:
            hand = mirrored(tool.hand_outline(T_base_tool[:3, :3]))
            self.barred = np.maximum(self.barred, outline(p_base[high]) + hand)

    @cached_property
    def ring(self) -> Float[np.ndarray, "contacts 5"]:
        """Where the tip can touch: x and y from the centre, the normal, and the way to the next."""
        points = np.repeat(corners(self.barred) - self.xy_base, 2, axis=0)
        points = np.vstack([points[-1], points])
        normals_rad = np.append(np.repeat(ANGLES, 2), 2 * np.pi)
        steps_m = np.linalg.norm(np.diff(points, axis=0), axis=1)
        along_m = np.append(0, steps_m.cumsum()) + _CORNER_M * normals_rad
        at_m = np.linspace(0, along_m[-1], CONTACTS, endpoint=False)
        x, y, normal_rad = (np.interp(at_m, along_m, v) for v in (*points.T, normals_rad))
        gaps_m = np.hypot(np.roll(x, -1) - x, np.roll(y, -1) - y)
        return np.column_stack([x, y, heading(normal_rad), gaps_m])

    @cached_property
    def _axis_object(self) -> Points:
        return long_axis(self._p_base) @ self.T_base_object[:3, :3]

    def placed(self, T_base_object: Poses) -> tuple[Places, Angles]:
        """The centre, and the turn from the present yaw. Rolling does not count as a turn."""
        now = bearing(self.T_base_object[:2, :3] @ self._axis_object)
        R = T_base_object[..., :2, :3]
        return R @ self.p_object_centre + T_base_object[..., :2, 3], bearing(
            R @ self._axis_object
        ) - now

    def lever_m(self, aim: Aim) -> float:
        """The length that a radian counts as. With a free yaw, turning is only a nuisance."""
        return _FREE_LEVER * self.gyration_m if aim.yaw_rad is None else self.gyration_m + _LEVER_M

    def need_m(self, aim: Aim, T_base_object: Poses) -> Float[np.ndarray, "*batch 3"]:
        """The centre's shift and the turn that would meet the aim."""
        way_m, turn_rad = aim.way_m(T_base_object), aim.turn_rad(T_base_object)
        if aim.yaw_rad is not None:
            offset_m = T_base_object[..., :2, :3] @ self.p_object_centre
            way_m = way_m + turned(offset_m, turn_rad) - offset_m
            # The yaw's tolerance is the tighter one, so the last millimetres must not outweigh it.
            length_m = np.linalg.norm(way_m, axis=-1, keepdims=True)
            way_m *= length_m / (length_m + _SLACK * aim.tolerance_m)
        return np.concatenate([way_m, self.lever_m(aim) * turn_rad[..., None]], axis=-1)

    def effects(self, aim: Aim) -> Float[np.ndarray, "contacts slants 3"]:
        """Unit motions, as in `need_m`, of an object with an ellipsoidal limit surface."""
        forces = turned(-self.ring[:, None, 2:4], SLANTS_RAD)
        arms_m = (self.ring[:, :2] - self._stick_m * self.ring[:, 2:4])[:, None]
        torques_m = arms_m[..., 0] * forces[..., 1] - arms_m[..., 1] * forces[..., 0]
        motions = np.dstack([forces, torques_m * self.lever_m(aim) / self.gyration_m**2])
        return motions / np.linalg.norm(motions, axis=2, keepdims=True)
