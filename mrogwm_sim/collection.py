"""Training data: random pushes on layouts of training objects, and each scene's Gaussians."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mrogwm_core.control.kinematics import R_BASE_TOOL_DOWN
from mrogwm_core.dynamics.dataset import Trajectories, shard_paths
from mrogwm_core.errors import InputError, require
from mrogwm_core.geometry.tool import Tool
from mrogwm_core.scene.decoders import ShapeDecoders
from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.reconstruction import reconstruct
from mrogwm_core.storage import write_atomically
from mrogwm_core.timing import MODEL_STEP_S
from mrogwm_sim.capture import ScanSetup, capture, numbered
from mrogwm_sim.layouts import draw_layout
from mrogwm_sim.random_pushes import Frame, record_pushes
from mrogwm_sim.variation import Cast, varied_captures
from mrogwm_sim.workers import run_jobs
from mrogwm_sim.world import World

_VARIED_COUNTS = (1, 2, 3, 1, 2, 4, 3, 5)  # small scenes give the most contact per second
_LATER_ATTEMPTS = 6


@dataclass(frozen=True)
class Collection:
    meshes: tuple[Path, ...]
    layouts: int
    seed: int
    varied: bool  # in shapes, physics, tools and views
    setup: ScanSetup

    def write(self, folder: Path, scenes: int, workers: int, ray_address: str | None = None) -> int:
        """Make whichever files are missing or outdated. Returns the number of frames."""
        jobs, decoders = [], ShapeDecoders.load().fingerprint()
        for index in range(scenes):
            trajectories_file, scene_file = shard_paths(folder, index)
            known = self._load(trajectories_file) if trajectories_file.exists() else None
            if not (known and scene_file.exists() and Scene.load(scene_file).decoders == decoders):
                jobs.append((index, known))
        # Only this process writes, so that a cluster needs no shared disk.
        for index, runs, scene in run_jobs(self._shard, jobs, workers, "Scenes", ray_address):
            trajectories_file, scene_file = shard_paths(folder, index)
            scene.save(scene_file)  # first, so that a dataset can be read at any moment
            write_atomically(trajectories_file, runs.to_bytes())
        return sum(len(self._load(shard_paths(folder, i)[0]).run) for i in range(scenes))

    def _recipe(self) -> dict[str, Any]:
        pool = [mesh.stem for mesh in self.meshes]
        plain = {"seed": self.seed, "layouts": self.layouts, "varied": self.varied, "pool": pool}
        return plain | asdict(self.setup)

    def _load(self, file: Path) -> Trajectories:
        runs = Trajectories.load(file)
        for key, value in self._recipe().items():
            require(
                runs.source.get(key) == value,
                f"{file} was collected with another {key}. Repeat the first command to resume it, "
                "or choose a new folder.",
            )
        return runs

    def _shard(self, job: tuple[int, Trajectories | None]) -> tuple[int, Trajectories, Scene]:
        index, known = job
        if known:
            return index, known, self._scan(index, known)
        rng = np.random.default_rng([self.seed, index])
        count = _VARIED_COUNTS[index % len(_VARIED_COUNTS)] if self.varied else 1 + index % 5
        count = min(count, len(self.meshes))
        for _ in range(20):
            cast = Cast.plain(rng.choice(len(self.meshes), count, replace=False).tolist())
            try:
                runs = self._simulate(cast.varied(self.meshes, rng) if self.varied else cast, rng)
                return index, runs, self._scan(index, runs)
            except InputError as error:  # they do not fit together, roll for ever, or are hidden
                cause = error
        raise InputError(f"No {count} of these objects make a scene: {cause}")

    def _simulate(self, cast: Cast, rng: np.random.Generator) -> Trajectories:
        world = World(cast.shapes(self.meshes), Tool(**cast.tool))
        runs = list(_push_layouts(world, self.layouts, rng))
        poses, tips, targets = (
            np.array(column, np.float32)
            for column in zip(*(frame for run in runs for frame in run), strict=True)
        )
        run = np.repeat(np.arange(len(runs)), [len(run) for run in runs])
        source = {**self._recipe(), "cast": asdict(cast)}
        return Trajectories(run, poses, tips, targets, R_BASE_TOOL_DOWN, MODEL_STEP_S, source)

    def _scan(self, index: int, runs: Trajectories) -> Scene:
        cast, span_deg = Cast(**runs.source["cast"]), self.setup.azimuths_deg
        shapes, T_base_objects = cast.shapes(self.meshes), runs.T_base_objects[0].astype(float)
        # No model reads the background, which would not fit the other layouts.
        settings = replace(self.setup.settings(), background_m=0.0)
        tries = list(varied_captures(np.random.default_rng([self.seed, index, 1]), span_deg))
        for conditions, poses in tries if self.varied else tries[-1:]:
            views = capture(shapes, T_base_objects, conditions, poses)
            try:
                return reconstruct(views, numbered(len(shapes)), Tool(**cast.tool), settings)
            except InputError as error:
                cause = error
        raise cause


def _push_layouts(world: World, layouts: int, rng: np.random.Generator) -> Iterator[list[Frame]]:
    first = T_base_objects = draw_layout(world, rng, attempts=12)
    for layout in range(layouts):
        if layout:
            # The same faces stay down, so that the one scan shows what a scan of this would.
            try:
                T_base_objects = draw_layout(world, rng, first[:, :3, :3], _LATER_ATTEMPTS)
            except InputError:
                T_base_objects = first
                world.place_objects(first)
        yield record_pushes(world, T_base_objects, rng)
