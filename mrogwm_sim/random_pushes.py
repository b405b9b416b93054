"""Random pushing, for training data and for benchmarks."""

from collections.abc import Callable, Sequence

import numpy as np

from mrogwm_core.control.workspace import Workspace
from mrogwm_core.geometry.poses import Point, transform
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.timing import CONTROL_PERIOD_S, HISTORY, MODEL_STEP_S, TOOL_SPEED_M_S
from mrogwm_sim.layouts import draw_tool_start, tool_is_clear
from mrogwm_sim.objects import Shape
from mrogwm_sim.table import TABLE_CENTRE_M
from mrogwm_sim.world import TOOL, ObjectPoses, World, upright_tool

Frame = tuple[ObjectPoses, Point, Point]  # the objects, the tip and the tip's target

_STEPS = 50
_TICKS = round(MODEL_STEP_S / CONTROL_PERIOD_S)
_JAMMED_M = 0.015
_WORKSPACE = Workspace(max_m=(0.80, 0.45, 0.20))
_STRIDE_M = TOOL_SPEED_M_S * MODEL_STEP_S


class RandomPusher:
    """Starts beside an object, then mixes pushes through objects with wiggles, lifts and pauses."""

    def __init__(
        self,
        shapes: Sequence[Shape],
        T_base_objects: ObjectPoses,
        rng: np.random.Generator,
        tool: Tool = TOOL,
    ) -> None:
        self._shapes, self._rng, self._tool = shapes, rng, tool
        self._path: list[Point] = []
        self.p_base_target = self._start(T_base_objects)

    def advance(self, T_base_objects: ObjectPoses) -> Point:
        """The tip's target one model step later."""
        if not self._path:
            self._path = self._next_move(T_base_objects)
        self.p_base_target = self._path.pop(0)
        return self.p_base_target

    def _start(self, T_base_objects: ObjectPoses) -> Point:
        for _ in range(200):
            near = self._point_on(self._rng.integers(len(self._shapes)), T_base_objects)
            p_base_tip = _WORKSPACE.clip(
                np.array([*self._rng.normal(near[:2], 0.025), self._height_m()])
            )
            if tool_is_clear(self._shapes, T_base_objects, p_base_tip, self._tool):
                return p_base_tip
        return draw_tool_start(self._shapes, T_base_objects, self._rng, self._tool)

    def _height_m(self) -> float:
        return _WORKSPACE.min_m[2] + self._rng.exponential(
            self._rng.choice([0.005, 0.03], p=[0.7, 0.3])
        )

    def _point_on(self, i: int | np.integer, T_base_objects: ObjectPoses) -> Point:
        vertices = self._shapes[int(i)].mesh.vertices
        return transform(T_base_objects[i], vertices[self._rng.integers(len(vertices))])

    def _next_move(self, T_base_objects: ObjectPoses) -> list[Point]:
        rng, here = self._rng, self.p_base_target
        kind = rng.choice(["push", "wiggle", "lift", "pause"], p=[0.58, 0.27, 0.05, 0.1])
        if kind == "pause":
            return [here] * int(rng.integers(1, 4))
        if kind == "push":
            distances_m = np.linalg.norm(T_base_objects[:, :2, 3] - here[:2], axis=1)
            i = (distances_m * rng.lognormal(0, 0.5, len(distances_m))).argmin()
            centre = T_base_objects[i, :3, 3]
            way = (centre + rng.random() * (self._point_on(i, T_base_objects) - centre) - here)[:2]
            way *= rng.uniform(0.015, 0.08) / (np.linalg.norm(way) + 1e-9)
            there = np.array(
                [*(here[:2] + way), here[2] if rng.random() < 0.4 else self._height_m()]
            )
        elif kind == "wiggle":
            there = here + rng.normal(0, rng.choice([0.004, 0.012, 0.025]), 3) * (1, 1, 0.2)
        else:
            there = here + rng.normal((0, 0, 0.02), 0.015)
        way = _WORKSPACE.clip(there) - here
        length_m = np.linalg.norm(way) + 1e-9
        stride_m = _STRIDE_M * (1.0 if rng.random() < 0.85 else rng.uniform(0.4, 1.0))
        shares = np.minimum(np.arange(stride_m, length_m + stride_m, stride_m) / length_m, 1.0)
        return list(here + shares[:, None] * way)


def record_pushes(
    world: World,
    T_base_objects: ObjectPoses,
    rng: np.random.Generator,
    watch: Callable[[], None] = lambda: None,
) -> list[Frame]:
    """Ten seconds of pushing from rest, cut short if the tool jams or an object strays."""
    pusher = RandomPusher(world.shapes, T_base_objects, rng, world.tool)
    target = pusher.p_base_target
    world.place_tool(target)
    frames = [(T_base_objects, target, target)] * HISTORY
    for _ in range(_STEPS):
        start, target = target, pusher.advance(T_base_objects)
        for p_base_tip in np.linspace(start, target, _TICKS + 1)[1:]:
            world.step(upright_tool(p_base_tip))
            watch()
        T_base_objects, p_base_tip = world.T_base_objects(), world.T_base_tool()[:3, 3]
        strayed = np.linalg.norm(T_base_objects[:, :3, 3] - TABLE_CENTRE_M, axis=1).max() > 0.42
        if strayed or np.linalg.norm(p_base_tip - target) > _JAMMED_M:
            break
        frames.append((T_base_objects, p_base_tip, target))
    return frames
