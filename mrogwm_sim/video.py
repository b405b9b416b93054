"""A video of an episode. Only poses are kept while it runs, so that drawing never holds it up."""

from collections import deque
from pathlib import Path
from typing import NamedTuple

import imageio.v2 as imageio
import numpy as np
from PIL import Image, ImageDraw
from tqdm import tqdm

from mrogwm_core.control.goals import Aim, Goal, Outside
from mrogwm_core.errors import require
from mrogwm_core.geometry.camera import Pinhole, look_at
from mrogwm_core.geometry.outlines import heading
from mrogwm_core.geometry.poses import Points, Poses, invert, transform
from mrogwm_sim.cameras import RayCaster
from mrogwm_sim.table import CONTROL_HZ, TABLE_CENTRE_M
from mrogwm_sim.world import World

_FRAMES_PER_S = 10
_KEPT_S = 120
_CAMERA = Pinhole.from_fov(480, 368, 55.0)
_T_BASE_CAMERA = look_at(
    TABLE_CENTRE_M + np.array([0.5, 0.22, 0.48]), TABLE_CENTRE_M + np.array([0, 0, 0.03])
)


class _Frame(NamedTuple):
    T_base_solids: Poses
    goal: Goal | None
    p_base_path: Points


class Recorder:
    """Keeps the last two minutes."""

    def __init__(self, file: Path) -> None:
        require(
            file.suffix.lower() in (".mp4", ".gif"),
            f"The video's name must end in .mp4 or .gif, and {file} does not.",
        )
        file.parent.mkdir(parents=True, exist_ok=True)
        self.file, self._ticks = file, 0
        self._frames: deque[_Frame] = deque(maxlen=_KEPT_S * _FRAMES_PER_S)

    def add(self, world: World, goal: Goal | None, p_base_path: Points) -> None:
        """Call once a control period."""
        self._world = world
        if self._ticks % (CONTROL_HZ // _FRAMES_PER_S) == 0:
            self._frames.append(_Frame(world.T_base_solids(), goal, p_base_path))
        self._ticks += 1

    def write(self) -> bool:
        """False if there is nothing to show."""
        if not self._frames:
            return False
        caster = RayCaster(self._world.shapes, self._world.link_meshes())
        is_gif = self.file.suffix.lower() == ".gif"
        pace = {"duration": 1000 / _FRAMES_PER_S, "loop": 0} if is_gif else {"fps": _FRAMES_PER_S}
        with imageio.get_writer(self.file, **pace) as writer:
            for frame in tqdm(self._frames, "Video", disable=None):
                writer.append_data(_draw(caster, frame))
        return True


def _draw(caster: RayCaster, frame: _Frame) -> np.ndarray:
    image = Image.fromarray(caster.render(_CAMERA, _T_BASE_CAMERA, frame.T_base_solids).rgb)
    lines = [(frame.p_base_path, "yellow")] if len(frame.p_base_path) else []
    lines += [(mark, "lime") for mark in (goal_marks(frame.goal, 0.0) if frame.goal else ())]
    for p_base, colour in lines:
        pixels = _CAMERA.project(transform(invert(_T_BASE_CAMERA), p_base))
        ImageDraw.Draw(image).line(pixels.ravel().tolist(), colour, width=2)
    return np.asarray(image)


def goal_marks(goal: Goal, z_m: float) -> list[Points]:
    return [np.insert(_mark(aim), 2, z_m, axis=1) for aim in goal.aims]


def _mark(aim: Aim) -> np.ndarray:
    """The strip to leave; or a ring to reach, with a spoke for its yaw."""
    if isinstance(aim, Outside):
        box = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) * (0.25, aim.half_width_m)
        return TABLE_CENTRE_M[:2] + box
    ring = aim.tolerance_m * heading((aim.yaw_rad or 0) + np.linspace(0, 2 * np.pi, 24))
    return aim.xy_base + (ring if aim.yaw_rad is None else np.vstack([ring, 3 * ring[0]]))
