"""The scenes and episodes of docs/benchmark.md."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mrogwm_core.control.goals import PushGoal
from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Point
from mrogwm_core.scene.views import default_name
from mrogwm_sim.capture import Conditions
from mrogwm_sim.layouts import draw_layout, draw_tool_start
from mrogwm_sim.objects import Shape, load_shape
from mrogwm_sim.table import TABLE_CENTRE_M
from mrogwm_sim.world import ObjectPoses, World

SCENES = 40
TIME_LIMIT_S = 60.0
_SCENE, _EPISODE, _TRAJECTORY, _PHYSICS = range(4)  # keep the random streams apart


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


@dataclass(frozen=True)
class Episode:
    layout: Layout
    p_base_tip: Point
    goal: PushGoal
    goal_index: int
    seed: int  # for the planner


@dataclass(frozen=True)
class Benchmark:
    meshes: tuple[Path, ...]
    seed: int
    objects_per_scene: int | None = None
    field: bool = False  # with a lab's physics, cameras and poses

    def __post_init__(self) -> None:
        require(self.seed >= 0, "The seed must not be negative.")
        require(
            self.objects_per_scene is None or 1 <= self.objects_per_scene <= len(self.meshes),
            f"A scene must hold 1 to {len(self.meshes)} of these objects.",
        )

    @property
    def conditions(self) -> Conditions:
        return "field" if self.field else "nominal"

    def layout(self, scene: int) -> Layout:
        rng = np.random.default_rng([self.seed, scene, _SCENE, 1])
        count = self.objects_per_scene or min(1 + scene % 5, len(self.meshes))
        shapes = [
            load_shape(self.meshes[i]) for i in rng.choice(len(self.meshes), count, replace=False)
        ]
        if self.field:
            physics = np.random.default_rng([self.seed, scene, _PHYSICS, 1])
            shapes = [shape.in_the_field(physics) for shape in shapes]
        return Layout(shapes, draw_layout(World(shapes), rng))

    def episode(self, index: int, layout: Layout) -> Episode:
        """`layout` is that of scene `index` mod 40."""
        rng = np.random.default_rng([self.seed, index, _EPISODE, 1])
        pushed = int(rng.integers(len(layout.shapes)))
        x, y = (TABLE_CENTRE_M[:2] + rng.uniform(-0.15, 0.15, 2)).tolist()
        p_base_tip = draw_tool_start(layout.shapes, layout.T_base_objects, rng)
        goal = PushGoal(default_name(pushed + 1), (x, y))
        return Episode(layout, p_base_tip, goal, pushed, int(rng.integers(2**31)))

    def demo(self) -> Episode:
        """The seed also picks the number of objects: three for seed 0."""
        index = (2 + self.seed) % 5
        return self.episode(index, self.layout(index))

    def trajectory_rng(self, scene: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, scene, _TRAJECTORY, 1])
