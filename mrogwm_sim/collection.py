"""Training data: random pushes on layouts of training objects, and each scene's Gaussians."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mrogwm_core.control.kinematics import R_BASE_TOOL_DOWN
from mrogwm_core.dynamics.dataset import Trajectories, shard_paths
from mrogwm_core.errors import InputError, require
from mrogwm_core.timing import MODEL_STEP_S
from mrogwm_sim.capture import scan
from mrogwm_sim.layouts import draw_layout
from mrogwm_sim.objects import Shape, load_shape
from mrogwm_sim.random_pushes import Frame, record_pushes
from mrogwm_sim.world import World

_OBJECT_COUNTS = (1, 2, 3, 1, 2, 4, 3, 5)  # small scenes give the most contact per second


@dataclass(frozen=True)
class Collection:
    folder: Path
    meshes: tuple[Path, ...]
    layouts: int
    seed: int

    def collect_scene(self, index: int) -> int:
        """Make whichever of the scene's two files is missing. Returns its number of frames."""
        trajectories_file, scene_file = shard_paths(self.folder, index)
        source = {"seed": self.seed, "layouts": self.layouts, "pool": [m.stem for m in self.meshes]}
        if not trajectories_file.exists():
            self._simulate(index, source).save(trajectories_file)
        trajectories = Trajectories.load(trajectories_file)
        require(
            source.items() <= trajectories.source.items(),
            f"{self.folder} was collected with another seed, pool or number of layouts. "
            "Repeat those to resume it, or choose a new folder.",
        )
        if not scene_file.exists():
            shapes = self._shapes(trajectories.source["objects"], trajectories.source["scales"])
            scene = scan(shapes, trajectories.T_base_objects[0].astype(float))
            scene.save(scene_file)
        return len(trajectories.run)

    def _shapes(self, objects: list[int], scales: list[list[float]]) -> list[Shape]:
        return [
            load_shape(self.meshes[i]).scaled(np.array(s))
            for i, s in zip(objects, scales, strict=True)
        ]

    def _simulate(self, index: int, source: dict[str, object]) -> Trajectories:
        rng = np.random.default_rng([self.seed, index])
        count = min(_OBJECT_COUNTS[index % len(_OBJECT_COUNTS)], len(self.meshes))
        for _ in range(20):
            objects = rng.choice(len(self.meshes), count, replace=False).tolist()
            scales = [_draw_scale(load_shape(self.meshes[i]), rng) for i in objects]
            world = World(self._shapes(objects, scales))
            try:
                runs = list(_push_layouts(world, self.layouts, rng))
            except InputError:  # these objects do not fit together, or never stop rolling
                continue
            poses, tips, targets = (
                np.array(column, np.float32)
                for column in zip(*(f for run in runs for f in run), strict=True)
            )
            run = np.repeat(np.arange(len(runs)), [len(run) for run in runs])
            source = {**source, "objects": objects, "scales": scales}
            return Trajectories(run, poses, tips, targets, R_BASE_TOOL_DOWN, MODEL_STEP_S, source)
        raise InputError(f"No {count} of these objects come to rest within the arm's reach.")


def _draw_scale(shape: Shape, rng: np.random.Generator) -> list[float]:
    """Stretched copies multiply the shapes that the model meets."""
    if rng.random() < 0.35:
        return [1.0, 1.0, 1.0]
    size = max(rng.uniform(0.35, 1.15), 0.025 / shape.mesh.extents.max())
    stretch = rng.lognormal(0, 0.2, 3)
    if rng.random() < 0.5:
        stretch[1] = stretch[0]  # what was round stays round
    return (size * stretch).tolist()


def _push_layouts(world: World, layouts: int, rng: np.random.Generator) -> Iterator[list[Frame]]:
    T_base_objects = draw_layout(world, rng, attempts=30)
    # Later layouts keep the same faces down, so that the one scan shows what a scan of them would.
    resting = T_base_objects[:, :3, :3]
    for layout in range(layouts):
        if layout:
            T_base_objects = draw_layout(world, rng, keep=resting, attempts=30)
        yield record_pushes(world, T_base_objects, rng)
