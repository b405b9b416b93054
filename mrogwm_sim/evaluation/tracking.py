"""Errors of tracked poses, during random pushes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from mrogwm_core.dynamics.weights import load_network
from mrogwm_core.errors import require
from mrogwm_core.geometry.poses import displacement, invert, transform
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.capture import Conditions, scan
from mrogwm_sim.random_pushes import record_pushes
from mrogwm_sim.tracking import SimulatedTracking
from mrogwm_sim.workers import run_jobs
from mrogwm_sim.world import PARKED_M

_MOVING_M = 0.0005  # between frames


@dataclass(frozen=True)
class TrackingEvaluation:
    benchmark: Benchmark
    conditions: Conditions
    model: str

    def run(self, scenes: int, workers: int) -> dict[str, Any]:
        load_network(self.model)  # refuses bad weights before any worker starts
        results = list(run_jobs(self._run_scene, range(scenes), workers, "Scenes"))
        errors_m = np.array([row for rows, _ in results for row in rows])
        require(len(errors_m), "Nothing moved. Use more scenes.")
        updates_s = np.concatenate([times for _, times in results])
        kept = np.isfinite(errors_m[:, 0])
        return {
            "pos_median": float(np.median(errors_m[:, 0])),  # a lost object counts as the worst
            "adds_median": float(np.median(errors_m[:, 1])),
            "within_1_cm_share": float((errors_m[:, 0] < 0.01).mean()),
            "lost_share": float(1 - kept.mean()),
            "frames_per_s": float(1 / updates_s.mean()),
            "frame_p99_s": float(np.quantile(updates_s, 0.99)),
        }

    def _run_scene(self, index: int) -> tuple[list[tuple[float, float]], list[float]]:
        layout, rng = self.benchmark.layout(index), self.benchmark.trajectory_rng(index)
        world = layout.world(PARKED_M)
        scene = scan(layout.shapes, layout.T_base_objects, self.conditions)
        tracking = SimulatedTracking(
            world, scene, load_network(self.model), int(rng.integers(2**31))
        )
        trees = [KDTree(shape.mesh.vertices) for shape in layout.shapes]
        before = layout.T_base_objects
        errors_m = []

        def watch() -> None:
            nonlocal before
            frames = len(tracking.updates_s)
            tracked = tracking.step()
            truth = world.T_base_objects()
            if len(tracking.updates_s) == frames:
                return
            moving, before = displacement(before, truth)[0] > _MOVING_M, truth
            for i, name in enumerate(scene.objects):
                if moving[i] and name in tracked:
                    # ADD-S: from each vertex as tracked to the nearest true one.
                    T_true_tracked = invert(truth[i]) @ tracked[name]
                    adds_m = (
                        trees[i].query(transform(T_true_tracked, trees[i].data[::20]))[0].mean()
                    )
                    errors_m.append((float(np.linalg.norm(T_true_tracked[:3, 3])), float(adds_m)))
                elif moving[i]:
                    errors_m.append((np.inf, np.inf))

        record_pushes(world, layout.T_base_objects, rng, watch)
        return errors_m, tracking.updates_s
