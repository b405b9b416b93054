"""Figures of the evaluations."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from mrogwm_core.geometry.camera import Pinhole, look_at
from mrogwm_core.geometry.poses import Poses
from mrogwm_core.scene.drawing import draw
from mrogwm_core.scene.model import Scene
from mrogwm_core.timing import MODEL_STEP_S

_CAMERA = Pinhole.from_fov(240, 200, 40.0)
_COLUMNS = 5


def plot_errors(misses_m: Mapping[str, Sequence[Float[np.ndarray, "cases"]]], file: Path) -> None:
    """Each predictor's misses, at each step."""
    axes = (figure := Figure((5.5, 3.5), layout="constrained")).subplots()
    for name, by_step in misses_m.items():
        times_s = MODEL_STEP_S * np.arange(1, len(by_step) + 1)
        low, middle, high = np.transpose(
            [100 * np.quantile(m if len(m) else np.nan, [0.25, 0.5, 0.75]) for m in by_step]
        )
        (line,) = axes.plot(times_s, middle, label=name)
        axes.fill_between(times_s, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="Horizon [s]", ylabel="Position error [cm]: median, quartiles", ylim=(0, None))
    axes.legend()
    _save(figure, file)


def plot_success(thresholds_m: Sequence[float], rates: Sequence[float], file: Path) -> None:
    axes = (figure := Figure((5.5, 3.5), layout="constrained")).subplots()
    axes.plot(100 * np.array(thresholds_m), rates, marker="o")
    axes.set(
        xlabel="Threshold [cm]",
        ylabel="Success rate",
        ylim=(0, 1.03),
        title=f"AUC {np.mean(rates):.3f}",
    )
    _save(figure, file)


def plot_rollout(scene: Scene, rows: Mapping[str, Poses], file: Path) -> None:
    """Each row has every object's pose at each step. The scene's own Gaussians are moved there."""
    figure, first = (
        Figure((2 * _COLUMNS, 1.8 * len(rows)), layout="constrained"),
        next(iter(rows.values())),
    )
    middle = first[..., :3, 3].mean(axis=(0, 1))
    T_base_camera = look_at(middle + np.array([0.25, 0.1, 0.35]), middle)
    grid: Any = figure.subplots(len(rows), _COLUMNS, subplot_kw={"xticks": [], "yticks": []})
    for line, (name, poses) in zip(grid, rows.items(), strict=True):
        line[0].set_ylabel(name)
        for axes, step in zip(
            line, np.linspace(0, len(poses) - 1, _COLUMNS, dtype=int), strict=True
        ):
            view = draw(
                scene, _CAMERA, T_base_camera, dict(zip(scene.objects, poses[step], strict=True))
            )
            axes.imshow(np.where(view.labels[..., None], view.rgb, 255))
            axes.set_xlabel(f"{step * MODEL_STEP_S:.1f} s")
    _save(figure, file)


def _save(figure: Figure, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=110)
