"""Options that several commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from tyro.conf import arg

from mrogwm_core.errors import require

if TYPE_CHECKING:
    from mrogwm_sim.closed_loop import Loop

Task = Annotated[
    Literal["push", "clear", "arrange"],
    arg(help="One object to a point; all out of the middle; or each to a position and a yaw."),
]
ParamsFile = Annotated[
    Path | None,
    arg(help="YAML like config/default.yaml. Only model, planner, workspace and rules count here."),
]
Seed = Annotated[int, arg(help="Seeds every random choice. 0 is kept for reported figures.")]
Pool = Annotated[Literal["test", "validation", "training"], arg(help="The YCB objects to use.")]
Objects = Annotated[Path | None, arg(help="A folder of meshes, in metres, to use for the pool.")]
Model = Annotated[str, arg(help="The name of shipped weights, or the path of your own.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], arg(help="Where to compute.")]
Preset = Annotated[
    Literal["fast", "paper"], arg(help="Of the fit: 96 steps, or the paper's 5,000.")
]
Conditions = Annotated[
    Literal["nominal", "noisy", "field"],
    arg(help="Of the scan: 32 perfect views, 32 noisy ones, or two noisy fixed cameras."),
]
Field = Annotated[
    Literal["nominal", "field"],
    arg(help="field: two noisy cameras, noisy late poses, and varied friction and balance."),
]
AnchorSize = Annotated[float, arg(help="The size of the scenes' anchors.")]
Azimuths = Annotated[float, arg(help="The span of the scan's views. The paper also tries 180.")]
Workers = Annotated[int, arg(help="Cores to use.")]
Json = Annotated[Path | None, arg(help="Write the results to this file too.")]
Plots = Annotated[Path | None, arg(help="Draw figures into this folder.")]

CORES = min(len(os.sched_getaffinity(0)), 8)


def require_positive(**counts: int) -> None:
    for name, count in counts.items():
        require(count > 0, f"--{name} must be positive.")


def require_files(*paths: Path | None) -> None:
    """Before the long work whose results they are to hold."""
    for path in filter(None, paths):
        require(not path.is_dir(), f"{path} is a folder. Name a file.")


def those_given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def simulated_loop(params_file: Path | None, given: dict[str, object]) -> "Loop":
    """With the file's model, planner, workspace and rules. `given` settings override them."""
    from mrogwm_ros.settings import load_settings
    from mrogwm_sim.closed_loop import Loop

    settings = load_settings(those_given(params_file=params_file and str(params_file), **given))
    return Loop(settings.model, settings.planner, settings.rules, settings.workspace)
