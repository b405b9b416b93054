"""Commands that measure, by the protocol of docs/benchmark.md."""

import json as json_module
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from rich import print as show
from rich.table import Table

from mrogwm_cli.options import (
    CORES,
    AnchorSize,
    Azimuths,
    Conditions,
    Device,
    Field,
    Json,
    Model,
    Objects,
    ParamsFile,
    Plots,
    Pool,
    Preset,
    Seed,
    Task,
    Workers,
    require_files,
    require_positive,
    simulated_loop,
)

if TYPE_CHECKING:
    from mrogwm_sim.benchmark import Benchmark


def eval_planning(
    task: Task = "push",
    episodes: int = 200,
    objects_per_scene: int | None = None,
    conditions: Field = "nominal",
    planner: Literal["default", "paper", "baseline"] | None = None,
    proposals: Literal["surface", "gaussian", "diffusion"] | None = None,
    rollouts: int | None = None,
    rate_hz: float | None = None,
    poses: Literal["true", "tracked"] = "true",
    scan: Conditions | None = None,
    params_file: ParamsFile = None,
    seed: Seed = 0,
    pool: Pool = "test",
    objects: Objects = None,
    model: str | None = None,
    workers: Workers = CORES,
    json: Json = None,
    csv: Path | None = None,
    plots: Plots = None,
) -> None:
    """Measure how often and how fast the planner reaches its goals.

    Example: mrogwm eval planning --task clear --episodes 40

    Args:
        episodes: They take turns on 40 scenes.
        objects_per_scene: In place of 1 to 5 in turn.
        planner: A preset, or the baseline that gets behind and pushes with no world model.
        proposals: Where the search's new candidates come from.
        rollouts: Candidates in each of the search's iterations.
        rate_hz: Of replanning.
        poses: From the simulator, or from the tracker and two noisy cameras.
        scan: The views, in place of those of --conditions.
        model: Weights, by name or path, in place of those that the settings name.
        csv: Write a row for each episode here.
    """
    from mrogwm_core.storage import write_atomically
    from mrogwm_sim.evaluation.pictures import plot_success
    from mrogwm_sim.evaluation.planning import PlanningEvaluation, success_curve, to_csv

    require_files(json, csv)
    require_positive(episodes=episodes, workers=workers)
    given: dict[str, object] = {
        "model": model,
        "planner.preset": None if planner == "baseline" else planner,
        "planner.proposals": proposals,
        "planner.rollouts": rollouts,
        "planner.rate_hz": rate_hz,
    }
    benchmark = _benchmark(pool, objects, seed, objects_per_scene, conditions == "field")
    loop = simulated_loop(params_file, given)
    loop = replace(
        loop,
        planner=None if planner == "baseline" else loop.planner,
        poses="field" if benchmark.field and poses == "true" else poses,
    )
    evaluation = PlanningEvaluation(benchmark, task, episodes, loop, scan or conditions)
    report = evaluation.run(workers)
    _show_values(
        f"{task}, {episodes} episodes", {k: v for k, v in report.items() if k != "episodes"}
    )
    _save(report, json)
    if csv:
        write_atomically(csv, to_csv(report["episodes"]).encode())
    if plots:
        distances_m = [episode["final_distance"] for episode in report["episodes"]]
        plot_success(*success_curve(task, distances_m), plots / f"success_{task}.png")


def eval_prediction(
    scenes: int = 100,
    conditions: Field = "nominal",
    anchor_m: AnchorSize = 0.01,
    azimuths_deg: Azimuths = 360.0,
    seed: Seed = 0,
    pool: Pool = "test",
    objects: Objects = None,
    model: Model = "contact",
    device: Device = "cpu",
    workers: Workers = CORES,
    json: Json = None,
    plots: Plots = None,
) -> None:
    """Measure the world model's errors beside three baselines.

    Example: mrogwm eval prediction --scenes 20 --plots out

    Args:
        scenes: Each has three random trajectories.
    """
    from mrogwm_sim.capture import ScanSetup
    from mrogwm_sim.evaluation.prediction import PredictionEvaluation

    require_files(json)
    require_positive(scenes=scenes, workers=workers)
    benchmark = _benchmark(pool, objects, seed, field=conditions == "field")
    setup = ScanSetup(anchor_m, azimuths_deg)
    report = PredictionEvaluation(benchmark, model, setup, device, plots).run(scenes, workers)
    for horizon in ("0.4", "2.4"):
        columns = ("median [m]", "mean [m]", "median [°]", "mean [°]", "resting [m]")
        table = Table("", *columns, title=f"Errors after {horizon} s")
        for name, errors in report[horizon].items():
            table.add_row(name, *map(_text, errors.values()))
        show(table)
        if doubt := report["uncertainty"].get(horizon):
            _show_values("The model's error, against its uncertainty", doubt)
    print(
        f"{report['scenes_scored']} scenes were scored. "
        f"Something moves in {report['moving_step_share']:.0%} of the steps."
    )
    _save(report, json)


def eval_scene(
    scenes: int = 20,
    conditions: Conditions = "nominal",
    preset: Preset = "fast",
    device: Device = "auto",
    seed: Seed = 0,
    pool: Pool = "test",
    objects: Objects = None,
    workers: Workers = CORES,
    json: Json = None,
) -> None:
    """Measure how fast and how true the Gaussian scenes are.

    Example: mrogwm eval scene --conditions field

    Args:
        scenes: They hold 1 to 5 objects in turn. Figures are medians over them.
    """
    import torch

    from mrogwm_core.devices import splatting_device
    from mrogwm_core.scene.settings import SceneSettings
    from mrogwm_sim.evaluation.scene import SceneEvaluation

    require_files(json)
    require_positive(scenes=scenes, workers=workers)
    torch.set_num_threads(workers)
    evaluation = SceneEvaluation(
        _benchmark(pool, objects, seed), conditions, SceneSettings(preset), splatting_device(device)
    )
    report = evaluation.run(scenes)
    _show_values(f"The {preset} preset, {conditions}", report)
    _save(report, json)


def eval_tracking(
    scenes: int = 20,
    conditions: Conditions = "nominal",
    seed: Seed = 0,
    pool: Pool = "test",
    objects: Objects = None,
    model: Model = "contact",
    workers: Workers = CORES,
    json: Json = None,
) -> None:
    """Measure the tracker during random pushes, with two noisy cameras.

    Example: mrogwm eval tracking --scenes 5

    Args:
        scenes: Each has one trajectory.
    """
    from mrogwm_sim.evaluation.tracking import TrackingEvaluation

    require_files(json)
    require_positive(scenes=scenes, workers=workers)
    report = TrackingEvaluation(_benchmark(pool, objects, seed), conditions, model).run(
        scenes, workers
    )
    _show_values("Objects that are moving", report)
    _save(report, json)


def bench_rollouts(
    scenes: int = 10,
    paths: int = 256,
    seed: Seed = 0,
    pool: Pool = "test",
    objects: Objects = None,
    model: Model = "contact",
    device: Device = "cpu",
    workers: Workers = 1,
    json: Json = None,
) -> None:
    """Time four-second rollouts beside MuJoCo's.

    Example: mrogwm bench rollouts --workers 2

    Args:
        scenes: They hold 1 to 5 objects in turn.
        paths: Rollouts per scene. Beyond 256 they are shifted copies, which MuJoCo is spared.
    """
    from mrogwm_core.dynamics.weights import load_network
    from mrogwm_sim.evaluation import speed

    require_files(json)
    require_positive(scenes=scenes, paths=paths, workers=workers)
    network = load_network(model, device)
    report = speed.bench_rollouts(_benchmark(pool, objects, seed), network, scenes, paths, workers)
    _show_values("Rollouts of 20 steps", report)
    _save(report, json)


def bench_scaling(
    seed: Seed = 0,
    pool: Pool = "test",
    objects: Objects = None,
    model: Model = "contact",
    json: Json = None,
) -> None:
    """Time rollouts of 5 to 50 objects and 100 to 10,000 candidates.

    Example: mrogwm bench scaling --pool validation
    """
    from mrogwm_core.dynamics.weights import load_network
    from mrogwm_sim.evaluation import scaling

    require_files(json)
    report = scaling.bench_scaling(_benchmark(pool, objects, seed, 5), load_network(model))
    _show_values("One rollout of 20 steps", report)
    _save(report, json)


def bench_features(
    cold: bool = False,
    seed: Seed = 0,
    pool: Pool = "test",
    objects: Objects = None,
    json: Json = None,
) -> None:
    """Time each feature from Python, from the command line and as ROS messages.

    Example: mrogwm bench features --cold

    Args:
        cold: Also time a first run, which builds hulls and compiles.
    """
    from mrogwm_ros.supervisor import require_ros
    from mrogwm_sim.evaluation import features

    require_files(json)
    require_ros()
    from mrogwm_ros.message_times import bench_messages

    report = features.bench_features(_benchmark(pool, objects, seed), cold) | bench_messages()
    _show_values("Seconds, on one core", report)
    _save(report, json)


def bench_graph(seed: Seed = 0, model: Model = "contact", json: Json = None) -> None:
    """Time the ROS graph's start, its rates and its memory, over one simulated push.

    Example: mrogwm bench graph --seed 3
    """
    from mrogwm_ros.supervisor import require_ros

    require_files(json)
    require_ros()
    from mrogwm_ros import rates

    report = rates.bench_graph(seed, model)
    _show_values("The graph, on the wall clock", report)
    _save(report, json)


def _benchmark(
    pool: str, objects: Path | None, seed: int, per_scene: int | None = None, field: bool = False
) -> "Benchmark":
    from mrogwm_sim.benchmark import Benchmark
    from mrogwm_sim.objects import mesh_files

    return Benchmark(tuple(mesh_files(pool, objects)), seed, per_scene, field)


def _text(value: float | list[float] | None) -> str:
    if isinstance(value, list):
        return " to ".join(map(_text, value))
    return "none" if value is None else f"{value:.0f}" if value >= 1000 else f"{value:.3g}"


def _show_values(title: str, values: dict[str, Any]) -> None:
    table = Table(title=title, show_header=False)
    for name, value in values.items():
        table.add_row(name, _text(value))
    show(table)


def _save(report: dict[str, Any], file: Path | None) -> None:
    from mrogwm_core.storage import write_atomically

    if file:
        write_atomically(file, json_module.dumps(report, indent=1).encode())
