"""Commands that make datasets and weights."""

import json
from pathlib import Path

from mrogwm_cli.options import CORES, Device, Objects, Pool, Seed, Workers, require_positive
from mrogwm_core.errors import require


def collect(
    out: Path = Path("data/training"),
    scenes: int = 640,
    layouts: int = 25,
    seed: Seed = 1,
    pool: Pool = "training",
    objects: Objects = None,
    workers: Workers = CORES,
) -> None:
    """Record random pushes in simulation, and splat each scene.

    Args:
        out: The dataset's folder. Running the command again resumes it.
        scenes: Sets of 1 to 5 objects.
        layouts: Ten-second trajectories per scene.
    """
    from mrogwm_sim.collection import Collection
    from mrogwm_sim.objects import mesh_files
    from mrogwm_sim.workers import run_jobs

    require(seed > 0, "--seed must be positive: 0 is kept for reported figures.")
    require(pool != "test" or objects, "Test objects never enter a dataset. Choose another --pool.")
    require_positive(scenes=scenes, layouts=layouts, workers=workers)
    require(scenes <= 100_000, "A dataset holds at most 100000 scenes.")
    collection = Collection(out, tuple(mesh_files(pool, objects)), layouts, seed)
    frames = sum(run_jobs(collection.collect_scene, range(scenes), workers, "Scenes"))
    print(f"{out} holds {frames} frames of {scenes} scenes.")


def train(
    data: Path = Path("data/training"),
    out: Path = Path("out/contact.safetensors"),
    validation: Path | None = None,
    steps: int | None = None,
    seed: Seed = 1,
    device: Device = "auto",
) -> None:
    """Train the `contact` world model on a collected dataset.

    Args:
        data: A folder from `mrogwm collect`.
        out: The weights. A checkpoint is kept beside them, so running the command again resumes.
        validation: Another such folder, of other objects, to score on as training goes.
        steps: In place of the number that made the shipped weights.
    """
    from mrogwm_core.dynamics.training import TrainingSettings, train_network

    settings = TrainingSettings(TrainingSettings.steps if steps is None else steps, seed=seed)
    card = train_network(data, validation, out, settings, device)
    print(json.dumps(card, indent=1))
    print(f"Use the weights with --model {out}")


def train_decoders(
    out: Path = Path("out/splat_decoders.safetensors"),
    rounds: int = 12,
    seed: Seed = 1,
    objects: Objects = None,
) -> None:
    """Train the splat decoders that all scenes share.

    Args:
        out: The weights.
        rounds: Of four scenes each.
    """
    from mrogwm_sim import decoder_training
    from mrogwm_sim.benchmark import Benchmark
    from mrogwm_sim.objects import mesh_files

    require_positive(rounds=rounds, seed=seed)
    require(not out.exists(), f"{out} exists. Move it away, or choose another name.")
    benchmark = Benchmark(tuple(mesh_files("training", objects)), seed)
    print(json.dumps(decoder_training.train_decoders(benchmark, rounds, out), indent=1))
