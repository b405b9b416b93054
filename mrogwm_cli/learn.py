"""Commands that make datasets and weights."""

from pathlib import Path

from mrogwm_cli.options import CORES, Objects, Pool, Seed, Workers
from mrogwm_core.errors import require


def collect(
    out: Path = Path("data/training"),
    scenes: int = 480,
    layouts: int = 30,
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
    require(0 < scenes <= 100_000 and layouts > 0, "--scenes must be 1 to 100000, and --layouts positive.")
    collection = Collection(out, tuple(mesh_files(pool, objects)), layouts, seed)
    frames = sum(run_jobs(collection.collect_scene, range(scenes), workers, "Scenes"))
    print(f"{out} holds {frames} frames of {scenes} scenes.")
