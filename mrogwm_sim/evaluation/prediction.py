"""Errors of the world model and of its baselines, on random pushes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from mrogwm_core.dynamics.model import ContactModel
from mrogwm_core.dynamics.weights import load_network
from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import Poses, displacement, make_pose
from mrogwm_core.timing import HISTORY, MODEL_STEP_S
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.capture import scan
from mrogwm_sim.evaluation.mujoco_peer import MujocoPeer
from mrogwm_sim.random_pushes import record_pushes
from mrogwm_sim.workers import run_jobs
from mrogwm_sim.world import PARKED_M

_STEPS = np.array([2, 12])
_TRAJECTORIES, _STRIDE = 3, 4
Chunks = dict[str, Float[np.ndarray, "objects horizons 4 4"]]  # per predictor, and the truth


@dataclass(frozen=True)
class PredictionEvaluation:
    benchmark: Benchmark
    model: str

    def run(self, scenes: int, workers: int) -> dict[str, Any]:
        load_network(self.model)  # refuses bad weights before any worker starts
        results = list(run_jobs(self._run_scene, range(scenes), workers, "Scenes"))
        parts = [chunks for chunks, _ in results if chunks]
        require(parts, "No trajectory lasted 2.4 s. Use more scenes.")
        poses = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        truth = poses.pop("truth")
        report: dict[str, Any] = {
            f"{steps * MODEL_STEP_S:.1f}": {
                name: _errors(predicted[:, i], truth[:, i], poses["static"][:, i])
                for name, predicted in poses.items()
            }
            for i, steps in enumerate(_STEPS)
        }
        return {
            **report,
            "moving_step_share": float(np.concatenate([moved for _, moved in results]).mean()),
        }

    def _run_scene(self, index: int) -> tuple[Chunks, list[bool]]:
        layout, rng = self.benchmark.layout(index), self.benchmark.trajectory_rng(index)
        histories, paths, futures, moved = [], [], [], []
        for _ in range(_TRAJECTORIES):
            frames = record_pushes(layout.world(PARKED_M), layout.T_base_objects, rng)
            poses, tips, targets = map(np.array, zip(*frames, strict=True))
            moved += list(
                displacement(poses[HISTORY - 1 : -1], poses[HISTORY:])[0].max(axis=1) > 0.001
            )
            for now in range(HISTORY - 1, len(frames) - _STEPS[-1], _STRIDE):
                histories.append(poses[now + 1 - HISTORY : now + 1])
                paths.append(np.vstack([tips[now], targets[now + 1 : now + 1 + _STEPS[-1]]]))
                futures.append(poses[now + _STEPS])
        if not paths:
            return {}, moved
        model = ContactModel(load_network(self.model), scan(layout.shapes, layout.T_base_objects))
        history = np.array(histories)
        chunks = {
            "truth": np.array(futures),
            "model": np.array(
                [
                    model.rollout(h, p[None]).T_base_objects[0, _STEPS]
                    for h, p in zip(histories, paths, strict=True)
                ]
            ),
            "static": history[:, [-1] * len(_STEPS)],
            "constant_velocity": np.stack(
                [_continued(history[:, -2], history[:, -1], n) for n in _STEPS], axis=1
            ),
            "mujoco": MujocoPeer(layout.world(PARKED_M), 1).rollout(history, np.array(paths))[
                :, _STEPS - 1
            ],
        }
        return {
            name: a.swapaxes(1, 2).reshape(-1, len(_STEPS), 4, 4) for name, a in chunks.items()
        }, moved


def _continued(before: Poses, now: Poses, steps: int) -> Poses:
    turn = np.linalg.matrix_power(now[..., :3, :3] @ before[..., :3, :3].swapaxes(-1, -2), steps)
    return make_pose(turn @ now[..., :3, :3], now[..., :3, 3] + steps * (now - before)[..., :3, 3])


def _errors(predicted: Poses, truth: Poses, start: Poses) -> dict[str, float | None]:
    shift_m, turn_rad = displacement(start, truth)
    moving = (shift_m > 0.005) | (turn_rad > np.radians(5))
    require(moving.any(), "Nothing moved. Use more scenes.")
    miss_m, miss_rad = displacement(predicted, truth)
    return {
        "pos_median": float(np.median(miss_m[moving])),
        "pos_mean": float(miss_m[moving].mean()),
        "rot_median_deg": float(np.degrees(np.median(miss_rad[moving]))),
        "rot_mean_deg": float(np.degrees(miss_rad[moving].mean())),
        "resting_drift_mean": None if moving.all() else float(miss_m[~moving].mean()),
    }
