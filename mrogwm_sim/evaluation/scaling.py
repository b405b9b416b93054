"""How the cost of rollouts grows with candidates and with objects."""

from dataclasses import replace

import numpy as np
from tqdm import tqdm

from mrogwm_core.devices import use_one_thread
from mrogwm_core.dynamics.model import WorldModel
from mrogwm_core.dynamics.weights import Network
from mrogwm_core.geometry.poses import yaw_pose
from mrogwm_core.timing import HISTORY
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.capture import scan
from mrogwm_sim.evaluation.speed import random_paths, timed

_CASES = ((5, 100), (5, 1000), (5, 10_000), (20, 1000), (50, 1000))  # objects, and candidates
_COPY_M = 0.6


def bench_scaling(benchmark: Benchmark, network: Network) -> dict[str, float]:
    """Objects beyond five are copies of the scene, out of the tool's way."""
    use_one_thread()
    layout = benchmark.layout(4)
    scene, report = scan(layout.shapes, layout.T_base_objects), {}
    drawn = random_paths(layout, 100, benchmark.trajectory_rng(4))
    for objects, candidates in tqdm(_CASES, "Cases"):
        models = [
            replace(
                model,
                T_base_object=yaw_pose(0.0, np.array([0, _COPY_M * i, 0])) @ model.T_base_object,
            )
            for i in range(objects // 5)
            for model in scene.objects.values()
        ]
        model = WorldModel(
            network, replace(scene, objects={f"o{i}": m for i, m in enumerate(models)})
        )
        history = np.array([[m.T_base_object for m in models]] * HISTORY)
        tips = np.resize(drawn, (candidates, *drawn.shape[1:]))
        best_s = min(timed(model.rollout, history, tips)[0] for _ in range(2))
        report[f"{objects} objects, {candidates} candidates [µs]"] = 1e6 * best_s / candidates
    return report
