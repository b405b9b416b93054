"""What differs between training scenes, so that one model serves a benchmark and a lab alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from mrogwm_core.geometry.poses import Pose
from mrogwm_core.geometry.tool import Tool
from mrogwm_sim.cameras import scan_poses
from mrogwm_sim.capture import Conditions
from mrogwm_sim.objects import Shape, load_shape
from mrogwm_sim.procedural import procedural_shape
from mrogwm_sim.world import TOOL

_PROCEDURAL, _RESIZED, _OTHER_PHYSICS, _OTHER_TOOL = 0.3, 0.7, 0.4, 0.2  # shares
_FRICTIONS = 0.1, 1.0
_TOOLS = [
    Tool(tip_m, radius_m) for tip_m in (0.12, 0.18, 0.25) for radius_m in (0.004, 0.01, 0.016)
]


@dataclass(frozen=True)
class Cast:
    """A scene's objects and tool, as plain data that is stored with its trajectories."""

    objects: list[dict[str, Any]]
    tool: dict[str, float]

    @classmethod
    def plain(cls, meshes: Sequence[int]) -> Self:
        return cls([{"mesh": mesh} for mesh in meshes], vars(TOOL))

    def varied(self, pool: Sequence[Path], rng: np.random.Generator) -> Self:
        other_physics, objects = rng.random() < _OTHER_PHYSICS, []
        for entry in self.objects:
            if rng.random() < _PROCEDURAL:
                entry = {"procedural": int(rng.integers(2**31))}
            elif rng.random() < _RESIZED:
                entry = {**entry, "scale": _draw_scale(_shape(entry, pool), rng)}
            if other_physics:
                drawn = _shape(entry, pool).in_the_field(rng, _FRICTIONS)
                physics = {
                    "friction": drawn.friction,
                    "mass_offset": drawn.mass_offset,
                    "density_kg_m3": float(np.exp(rng.uniform(np.log(150), np.log(2500)))),
                }
                entry = {**entry, "physics": physics}
            objects.append(entry)
        tool = _TOOLS[rng.integers(len(_TOOLS))] if rng.random() < _OTHER_TOOL else TOOL
        return type(self)(objects, vars(tool))

    def shapes(self, pool: Sequence[Path]) -> list[Shape]:
        return [_shape(entry, pool) for entry in self.objects]


def _shape(entry: dict[str, Any], pool: Sequence[Path]) -> Shape:
    if "procedural" in entry:
        shape = procedural_shape(entry["procedural"])
    else:
        shape = load_shape(pool[entry["mesh"]]).scaled(np.array(entry.get("scale", 1.0)))
    return replace(shape, **entry.get("physics", {}))


def _draw_scale(shape: Shape, rng: np.random.Generator) -> list[float]:
    size = max(rng.uniform(0.3, 1.1), 0.02 / shape.mesh.extents.max())
    stretch = rng.lognormal(0, 0.2, 3)
    if rng.random() < 0.5:
        stretch[1] = stretch[0]  # what was round stays round
    return (size * stretch).tolist()


def varied_captures(
    rng: np.random.Generator, span_deg: float
) -> Iterator[tuple[Conditions, list[Pose]]]:
    """A capture to try, then fuller ones in case it misses an object. The last is the usual one."""
    poses, kind = scan_poses(span_deg=span_deg), rng.random()
    conditions: Conditions = "noisy" if 0.2 < kind < 0.34 else "nominal"
    if kind < 0.2:
        yield "field", []
    if kind < 0.43:
        order = rng.permutation(len(poses))
        for views in 2 ** np.arange(rng.integers(5), 5):
            yield conditions, [poses[i] for i in order[:views]]
    yield "nominal", poses
