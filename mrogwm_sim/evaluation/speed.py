"""Rollouts a second, beside MuJoCo's on the same scenes, paths and threads."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from tqdm import trange

from mrogwm_core.devices import use_one_thread
from mrogwm_core.dynamics.model import TipPaths, WorldModel
from mrogwm_core.dynamics.weights import load_network
from mrogwm_core.geometry.poses import displacement
from mrogwm_core.timing import HISTORY, HORIZON
from mrogwm_sim.benchmark import Benchmark, Layout
from mrogwm_sim.capture import scan
from mrogwm_sim.evaluation.mujoco_peer import MujocoPeer
from mrogwm_sim.random_pushes import RandomPusher
from mrogwm_sim.world import PARKED_M


def bench_rollouts(
    benchmark: Benchmark, model_name: str, scenes: int, paths: int, threads: int
) -> dict[str, Any]:
    network, rows = load_network(model_name), []
    use_one_thread()
    with ThreadPoolExecutor(threads, initializer=use_one_thread) as pool:
        for index in trange(scenes, desc="Scenes"):
            layout = benchmark.layout(index)
            tips = _random_paths(layout, paths, benchmark.trajectory_rng(index))
            histories = np.tile(layout.T_base_objects, (paths, HISTORY, 1, 1, 1))
            scene = scan(layout.shapes, layout.T_base_objects)
            tables_s, model = _timed(WorldModel, network, scene)
            peer = MujocoPeer(layout.world(PARKED_M), threads)
            rollout = partial(model.rollout, histories[0])
            shares = np.array_split(tips, threads)
            first_s, _ = _timed(rollout, tips[:1])
            peer.rollout(histories[:1], tips[:1])
            ours_s, _ = _timed(lambda *args: list(pool.map(*args)), rollout, shares)
            theirs_s, poses = _timed(peer.rollout, histories, tips)
            moving = displacement(poses[:, :-1], poses[:, 1:])[0].max(axis=2) > 0.001
            rows.append((ours_s, theirs_s, tables_s + first_s, moving.mean()))
    ours_s, theirs_s, _, moving_share = np.mean(rows, axis=0).tolist()
    return {
        "rollouts_per_s": paths / ours_s,
        "mujoco_rollouts_per_s": paths / theirs_s,
        "ratio": theirs_s / ours_s,
        "first_call_s": rows[0][2],
        "moving_step_share": moving_share,
        "threads": threads,
    }


def _random_paths(layout: Layout, count: int, rng: np.random.Generator) -> TipPaths:
    pushers = [RandomPusher(layout.shapes, layout.T_base_objects, rng) for _ in range(count)]
    return np.array(
        [
            [p.p_base_target, *(p.advance(layout.T_base_objects) for _ in range(HORIZON))]
            for p in pushers
        ]
    )


def _timed(work: Callable[..., Any], *args: Any) -> tuple[float, Any]:
    started_s = time.perf_counter()
    result = work(*args)
    return time.perf_counter() - started_s, result
