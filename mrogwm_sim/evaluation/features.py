"""Seconds that each feature takes, from Python and from the command line."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mrogwm_core.devices import use_one_thread
from mrogwm_core.dynamics.weights import load_network
from mrogwm_core.errors import require
from mrogwm_core.planning.learned.proposals import DiffusionProposals
from mrogwm_core.planning.observer import Observation
from mrogwm_core.planning.planner import Planner
from mrogwm_core.scene.model import Scene
from mrogwm_core.scene.reconstruction import reconstruct
from mrogwm_core.scene.settings import SceneSettings
from mrogwm_core.timing import HISTORY
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.capture import capture, numbered
from mrogwm_sim.evaluation.speed import timed
from mrogwm_sim.expert_pushes import first_moment
from mrogwm_sim.world import TOOL, upright_tool

Timings = Iterator[tuple[str, float]]


def bench_features(benchmark: Benchmark, cold: bool) -> dict[str, float]:
    use_one_thread()
    with tempfile.TemporaryDirectory() as folder:
        parts = [
            _from_python(replace(benchmark, objects_per_scene=count), Path(folder))
            for count in (1, min(5, len(benchmark.meshes)))
        ]
        parts.append(_from_the_shell(Path(folder), cold))
        return dict(tqdm((timing for part in parts for timing in part), "Features"))


def _from_python(benchmark: Benchmark, folder: Path) -> Timings:
    """The quickest of three, so with warm caches."""
    layout, network = benchmark.layout(0), load_network("contact")
    episode, count = benchmark.episode(0, layout), len(layout.shapes)
    views, file = capture(layout.shapes, layout.T_base_objects), folder / "scene.safetensors"
    scene, tips = (
        reconstruct(views, numbered(count), TOOL, SceneSettings()),
        np.array([episode.p_base_tip] * 2),
    )
    history = np.array([layout.T_base_objects] * HISTORY)
    seen, planner = (
        Observation(0.0, history, upright_tool(tips[0]), tips, tips[0]),
        Planner(network, scene),
    )
    moment, proposals = first_moment(scene, episode), DiffusionProposals()
    rng = np.random.default_rng(0)
    works = {
        "reconstruct 32 views": lambda: reconstruct(views, numbered(count), TOOL, SceneSettings()),
        "save the scene": lambda: scene.save(file),
        "load the scene": lambda: Scene.load(file),
        "prepare a planner": lambda: Planner(network, scene),
        "replan": lambda: planner.plan(seen, episode.goal),
        "propose and select": lambda: proposals(moment.outlook, moment.errand, 48, rng),
    }
    for name, work in works.items():
        yield f"{name}, {count} objects", min(timed(work)[0] for _ in range(3))


def _from_the_shell(folder: Path, cold: bool) -> Timings:
    def run(words: str, **environment: str) -> tuple[str, float]:
        command = [sys.executable, "-m", "mrogwm_cli", *words.split()]
        call = partial(
            subprocess.run, cwd=folder, env=os.environ | environment, capture_output=True, text=True
        )
        spent_s, ended = timed(call, command)
        require(
            not ended.returncode, f"`mrogwm {words}` failed: {(ended.stdout + ended.stderr)[-300:]}"
        )
        return f"mrogwm {words}", spent_s

    yield run("--help")
    yield run("export scene.safetensors -o ply")
    yield run("collect --scenes 4 --seed 2 --workers 1")
    yield run("train --steps 200")
    yield run("demo --seed 3")
    if cold:
        empty = {name: str(folder / "caches") for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
        yield "the same, with no hulls or compiled code", run("demo --seed 3", **empty)[1]
