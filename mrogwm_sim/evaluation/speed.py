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
from mrogwm_core.dynamics.weights import Network
from mrogwm_core.geometry.poses import displacement
from mrogwm_core.timing import HISTORY, HORIZON
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.capture import scan
from mrogwm_sim.evaluation.mujoco_peer import MujocoPeer
from mrogwm_sim.layouts import Layout
from mrogwm_sim.random_pushes import RandomPusher
from mrogwm_sim.world import PARKED_M

_DRAWN = 256  # paths at most, since drawing them and MuJoCo are slow
_SHIFT_M = 0.003
_REPEATS = 8  # of ours, so that both are timed for about a second or more


def bench_rollouts(
    benchmark: Benchmark, network: Network, scenes: int, paths: int, threads: int
) -> dict[str, Any]:
    rows, drawn = [], min(paths, _DRAWN)
    use_one_thread()
    with ThreadPoolExecutor(threads, initializer=use_one_thread) as pool:

        def in_threads(work: Callable[[TipPaths], object], shares: list[TipPaths]) -> None:
            list(pool.map(work, shares))

        for index in trange(scenes, desc="Scenes"):
            layout, rng = benchmark.layout(index), benchmark.trajectory_rng(index)
            tips = random_paths(layout, paths, rng)
            histories = np.tile(layout.T_base_objects, (drawn, HISTORY, 1, 1, 1))
            scene = scan(layout.shapes, layout.T_base_objects)
            tables_s, model = timed(WorldModel, network, scene)
            peer = MujocoPeer(layout.world(PARKED_M), threads)
            rollout = partial(model.rollout, histories[0])
            shares = np.array_split(tips, threads)
            first_s, _ = timed(in_threads, rollout, shares)
            peer.rollout(histories[:1], tips[:1])
            ours_s, _ = timed(in_threads, rollout, shares * _REPEATS)
            theirs_s, poses = timed(peer.rollout, histories, tips[:drawn])
            moving = displacement(poses[:, :-1], poses[:, 1:])[0].max(axis=2) > 0.001
            rows.append(
                (ours_s / paths / _REPEATS, theirs_s / drawn, tables_s + first_s, moving.mean())
            )
    ours_s, theirs_s, _, moving_share = np.mean(rows, axis=0).tolist()
    return {
        "rollouts_per_s": 1 / ours_s,
        "mujoco_rollouts_per_s": 1 / theirs_s,
        "ratio": theirs_s / ours_s,
        "first_call_s": rows[0][2],
        "moving_step_share": moving_share,
        "threads": threads,
    }


def random_paths(layout: Layout, count: int, rng: np.random.Generator) -> TipPaths:
    """Beyond the first 256, they are those again, each shifted a little."""
    poses, drawn = layout.T_base_objects, min(count, _DRAWN)
    pushers = [RandomPusher(layout.shapes, poses, rng) for _ in range(drawn)]
    paths = [[p.p_base_target, *(p.advance(poses) for _ in range(HORIZON))] for p in pushers]
    tips = np.resize(paths, (count, HORIZON + 1, 3))
    tips[drawn:, :, :2] += rng.uniform(-_SHIFT_M, _SHIFT_M, (count - drawn, 1, 2))
    return tips


def timed(work: Callable[..., Any], *args: Any) -> tuple[float, Any]:
    started_s = time.perf_counter()
    result = work(*args)
    return time.perf_counter() - started_s, result
