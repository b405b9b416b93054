"""The scenes and episodes of docs/benchmark.md."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mrogwm_core.control.goals import Task
from mrogwm_core.errors import require
from mrogwm_sim.capture import Conditions
from mrogwm_sim.episodes import Episode, draw_episode
from mrogwm_sim.layouts import Layout, draw_layout
from mrogwm_sim.objects import load_shape
from mrogwm_sim.world import World

SCENES = 40
_SCENE, _EPISODE, _TRAJECTORY, _PHYSICS = range(4)  # keep the random streams apart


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

    def episode(self, index: int, layout: Layout, task: Task = "push") -> Episode:
        """`layout` is that of scene `index` mod 40."""
        return draw_episode(task, layout, np.random.default_rng([self.seed, index, _EPISODE, 1]))

    def demo(self, task: Task = "push") -> Episode:
        """The seed also picks the number of objects: three for seed 0."""
        index = (2 + self.seed) % 5
        return self.episode(index, self.layout(index), task)

    def trajectory_rng(self, scene: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, scene, _TRAJECTORY, 1])
