"""An episode as the viewer shows it, in memory and on disk."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from mrogwm_core.control.controller import Status
from mrogwm_core.geometry.poses import Points, Poses
from mrogwm_core.planning.planner import Plan
from mrogwm_core.scene.model import Scene
from mrogwm_core.storage import Format
from mrogwm_sim.video import goal_marks
from mrogwm_sim.world import World

EPISODE = Format("mrogwm episode", 1)
Mesh = tuple[Points, Int[np.ndarray, "faces 3"]]
Segments = Float[np.ndarray, "segments 2 3"]
_SHOWN = 48  # candidates


class Snapshot(NamedTuple):
    T_base_objects: Poses
    T_base_links: Poses
    T_base_ghosts: Poses  # where the objects are predicted to be at the plan's end
    p_base_plan: Points  # its start, and its keypoints
    p_base_candidates: Float[np.ndarray, "candidates keypoints+1 3"]  # the cheapest first
    p_base_goal: Segments

    @classmethod
    def of(cls, world: World, status: Status, plan: Plan | None, table_z_m: float) -> Self:
        poses, paths, goal = world.T_base_objects(), np.empty((0, 1, 3)), np.empty((0, 2, 3))
        ghosts, chosen = poses, np.empty((0, 3))
        if plan:
            ghosts = np.array([future[-1] for future in plan.T_base_objects.values()])
            chosen = np.vstack([plan.path.p_base_tips[0], plan.keypoints])
            spread = np.linspace(0, len(plan.candidates) - 1, min(_SHOWN, len(plan.candidates)))
            paths = np.insert(plan.candidates[spread.astype(int)], 0, chosen[0], axis=1)
        if status.goal:
            goal = np.concatenate([segments(mark) for mark in goal_marks(status.goal, table_z_m)])
        return cls(poses, world.T_base_links(), ghosts, chosen, paths, goal)


def segments(p_base_lines: Float[np.ndarray, "*lines points 3"]) -> Segments:
    return np.stack([p_base_lines[..., :-1, :], p_base_lines[..., 1:, :]], axis=-2).reshape(
        -1, 2, 3
    )


def link_meshes(world: World) -> list[Mesh]:
    return [(np.array(mesh.vertices), np.array(mesh.faces)) for mesh in world.link_meshes()]


@dataclass
class Recording:
    scene: Scene
    links: list[Mesh]
    frames: list[tuple[float, str, Snapshot]] = field(default_factory=list)  # time, status

    def save(self, file: Path) -> None:
        arrays = {"scene": np.frombuffer(self.scene.to_bytes(), np.uint8)}
        for i, (vertices, faces) in enumerate(self.links):
            arrays |= {f"vertices/{i}": vertices, f"faces/{i}": faces}
        for i, (_, _, snapshot) in enumerate(self.frames):
            arrays |= {
                f"{name}/{i}": a.astype(np.float32) for name, a in snapshot._asdict().items()
            }
        EPISODE.write(file, arrays, links=len(self.links), frames=[f[:2] for f in self.frames])

    @classmethod
    def load(cls, file: Path) -> Self:
        arrays, header = EPISODE.read(file)
        return cls(
            Scene.from_bytes(arrays["scene"].tobytes(), str(file)),
            [(arrays[f"vertices/{i}"], arrays[f"faces/{i}"]) for i in range(header["links"])],
            [
                (time_s, status, Snapshot(*(arrays[f"{name}/{i}"] for name in Snapshot._fields)))
                for i, (time_s, status) in enumerate(header["frames"])
            ],
        )
