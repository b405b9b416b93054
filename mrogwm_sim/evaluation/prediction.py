"""Errors of the world model and of its baselines, on random pushes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.stats import spearmanr

from mrogwm_core.dynamics.model import WorldModel
from mrogwm_core.dynamics.scores import HORIZONS, LONGEST, errors, moving
from mrogwm_core.dynamics.weights import load_network
from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Poses, displacement, make_pose
from mrogwm_core.geometry.tracks import between
from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.reconstruction import UnseenObjectError
from mrogwm_core.timing import HISTORY, MODEL_STEP_S
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.capture import ScanSetup, scan
from mrogwm_sim.evaluation import pictures
from mrogwm_sim.evaluation.mujoco_peer import MujocoPeer
from mrogwm_sim.layouts import Layout
from mrogwm_sim.random_pushes import record_pushes
from mrogwm_sim.sensors import POSE_LAG_S, jittered
from mrogwm_sim.workers import run_jobs
from mrogwm_sim.world import PARKED_M

_STEPS = np.arange(1, LONGEST + 1)
_PICTURED = 3  # scenes
_TRAJECTORIES, _STRIDE = 3, 4
_PREDICTORS = ("model", "static", "constant_velocity", "mujoco")
Chunks = dict[str, Float[np.ndarray, "objects steps ..."]]


@dataclass(frozen=True)
class PredictionEvaluation:
    benchmark: Benchmark
    model: str
    setup: ScanSetup = ScanSetup()
    device: str = "cpu"
    plots: Path | None = None  # a folder

    def run(self, scenes: int, workers: int) -> dict[str, Any]:
        load_network(self.model, self.device)  # refuses bad weights before any worker starts
        results = list(run_jobs(self._run_scene, range(scenes), workers, "Scenes"))
        parts = [chunks for chunks, _ in results if chunks]
        require(parts, "No trajectory lasted 2.4 s. Use more scenes.")
        report: dict[str, Any] = {
            "moving_step_share": float(np.concatenate([moved for _, moved in results]).mean()),
            "scenes_scored": len(parts),
            "uncertainty": {},
        }
        whole = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        if self.plots:
            moves = moving(whole["start"], whole["truth"]).T
            misses_m = {n: displacement(whole[n], whole["truth"])[0].T for n in _PREDICTORS}
            by_step = {n: list(map(np.extract, moves, misses_m[n])) for n in _PREDICTORS}
            pictures.plot_errors(by_step, self.plots / "errors.png")
        for horizon, steps in HORIZONS.items():
            at = {name: values[:, steps - 1] for name, values in whole.items()}
            report[horizon] = {n: errors(at[n], at["truth"], at["start"]) for n in _PREDICTORS}
            if "uncertainty_m" in at:
                report["uncertainty"][horizon] = _calibration(at)
        return report

    def _run_scene(self, index: int) -> tuple[Chunks, list[bool]]:
        layout, rng = self.benchmark.layout(index), self.benchmark.trajectory_rng(index)
        windows, moved = [], []
        for _ in range(_TRAJECTORIES):
            frames = record_pushes(layout.world(PARKED_M), layout.T_base_objects, rng)
            poses, tips, targets = map(np.array, zip(*frames, strict=True))
            shifts_m, _ = displacement(poses[HISTORY - 1 : -1], poses[HISTORY:])
            moved += list(shifts_m.max(axis=1) > 0.001)
            seen = _as_estimated(poses, rng) if self.benchmark.field else poses
            for now in range(HISTORY - 1, len(frames) - LONGEST, _STRIDE):
                past, future = slice(now + 1 - HISTORY, now + 1), slice(now + 1, now + 1 + LONGEST)
                path = np.vstack([tips[past], targets[future]])
                windows.append((seen[past], path, poses[[now] * len(_STEPS)], poses[now + _STEPS]))
        if not windows:
            return {}, moved
        histories, paths, start, truth = map(np.array, zip(*windows, strict=True))
        try:
            scene = scan(
                layout.shapes, layout.T_base_objects, self.benchmark.conditions, self.setup
            )
        except UnseenObjectError:  # two cameras can miss a small object behind a large one
            return {}, moved
        chunks = {"start": start, "truth": truth, **self._predict(layout, scene, histories, paths)}
        if self.plots and index < _PICTURED:
            busiest = displacement(start, truth)[0][:, -1].sum(axis=1).argmax()
            rows = {
                name: np.insert(chunks[name][busiest], 0, start[busiest, 0], axis=0)
                for name in ("truth", "model")
            }
            pictures.plot_rollout(scene, rows, self.plots / f"rollout_{index}.png")
        return {name: np.concatenate(a.swapaxes(1, 2)) for name, a in chunks.items()}, moved

    def _predict(self, layout: Layout, scene: Scene, histories: Poses, paths: np.ndarray) -> Chunks:
        model, (earlier, ahead) = (
            WorldModel.load(self.model, scene, self.device),
            np.hsplit(paths, [HISTORY - 1]),
        )
        rollouts = list(map(model.rollout, histories, ahead[:, None], earlier))
        before, now = histories[:, -2], histories[:, -1]
        peer = MujocoPeer(layout.world(PARKED_M), 1)
        chunks = {
            "model": np.array([rollout.T_base_objects[0, _STEPS] for rollout in rollouts]),
            "static": np.stack([now] * len(_STEPS), axis=1),
            "constant_velocity": np.stack(
                [_continued(before, now, n) for n in _STEPS.tolist()], axis=1
            ),
            "mujoco": peer.rollout(histories, ahead)[:, _STEPS - 1],
        }
        if doubts := [r.uncertainty_m[0, _STEPS] for r in rollouts if r.uncertainty_m is not None]:
            chunks["uncertainty_m"] = np.array(doubts)
        return chunks


def _as_estimated(
    poses: Float[np.ndarray, "frames objects 4 4"], rng: np.random.Generator
) -> Poses:
    late = [
        [between(now, before, POSE_LAG_S / MODEL_STEP_S) for now, before in zip(*pair, strict=True)]
        for pair in zip(poses, [poses[0], *poses], strict=False)
    ]
    return jittered(np.array(late), rng)


def _continued(before: Poses, now: Poses, steps: int) -> Poses:
    turn = np.linalg.matrix_power(now[..., :3, :3] @ before[..., :3, :3].swapaxes(-1, -2), steps)
    return make_pose(turn @ now[..., :3, :3], now[..., :3, 3] + steps * (now - before)[..., :3, 3])


def _calibration(at: dict[str, np.ndarray]) -> dict[str, Any]:
    """Over moving objects only, since knowing what rests is easy."""
    moves = moving(at["start"], at["truth"])
    misses_m, doubts_m = (
        displacement(at["model"], at["truth"])[0][moves],
        at["uncertainty_m"][moves],
    )
    quarters = np.array_split(misses_m[np.argsort(doubts_m)], min(4, len(misses_m)))
    return {
        "rank_correlation": float(spearmanr(doubts_m, misses_m).statistic),
        "pos_median_by_quarter": [float(np.median(quarter)) for quarter in quarters],
    }
