"""Check and time all that can run on a GPU, beside the same host's CPU."""

import json
import subprocess
import sys
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import torch
import tyro

from mrogwm_core.devices import splatting_device, use_one_thread
from mrogwm_core.dynamics.model import WorldModel
from mrogwm_core.dynamics.transformer.size import PAPER
from mrogwm_core.dynamics.weights import load_network, make_network
from mrogwm_core.geometry.poses import displacement
from mrogwm_core.scene.settings import SceneSettings
from mrogwm_core.timing import HISTORY
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.capture import scan
from mrogwm_sim.evaluation.scene import SceneEvaluation
from mrogwm_sim.evaluation.speed import random_paths
from mrogwm_sim.objects import mesh_files

_TESTS = [
    Path(__file__).parents[1] / "tests" / f"test_{name}.py"
    for name in ("cuda_rollouts", "rasteriser")
]


def median_s(model: WorldModel, history: np.ndarray, tips: np.ndarray, repeats: int = 3) -> float:
    times_s = timeit.repeat(lambda: model.rollout(history, tips), number=1, repeat=1 + repeats)
    return float(np.median(times_s[1:]))  # the first warms up


def rollouts(benchmark: Benchmark) -> dict[str, Any]:
    """Over five scenes of 1 to 5 objects."""
    seconds: dict[tuple[str, int], list[float]] = {}
    apart_m, paper_s = [], []
    for index in range(5):
        layout, rng = benchmark.layout(index), benchmark.trajectory_rng(index)
        scene, tips = scan(layout.shapes, layout.T_base_objects), random_paths(layout, 16_384, rng)
        history, ends = np.array([layout.T_base_objects] * HISTORY), []
        for device, counts in (("cpu", (96, 1024)), ("cuda", (96, 1024, 4096, 16_384))):
            model = WorldModel(load_network("contact", device), scene)
            ends.append(model.rollout(history, tips[:256]).T_base_objects[:, -1])
            for count in counts:
                spent_s = median_s(model, history, tips[:count])
                seconds.setdefault((device, count), []).append(spent_s)
        apart_m.append(displacement(*ends)[0].max(axis=1))
        paper = WorldModel(make_network(PAPER).cuda().eval(), scene)
        paper_s.append(median_s(paper, history, tips[:30, : PAPER.horizon + 1]))
    return {
        **{f"{d}, {n} paths [1/s]": round(n / np.mean(s)) for (d, n), s in seconds.items()},
        "ends apart, quantiles 0.5, 0.9, 0.99 [m]": np.quantile(apart_m, (0.5, 0.9, 0.99)).tolist(),
        "paper transformer, 30 paths, 1 to 5 objects [s]": paper_s,
    }


def main(seed: int = 0, splatting: bool = True) -> None:
    """gsplat takes minutes to build its kernels, once."""
    use_one_thread()
    benchmark = Benchmark(tuple(mesh_files("test")), seed)
    tests = _TESTS if splatting else _TESTS[:1]
    subprocess.run([sys.executable, "-m", "pytest", "-q", *tests], check=True)
    print(torch.cuda.get_device_name(), json.dumps(rollouts(benchmark), indent=1), flush=True)
    for device in ("cpu", "cuda") if splatting else ():
        fits = SceneEvaluation(benchmark, "nominal", SceneSettings(), splatting_device(device))
        print(f"Splatting on {device}:", json.dumps(fits.run(3), indent=1), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
