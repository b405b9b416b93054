"""Commands that make datasets and weights."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mrogwm_cli.options import (
    CORES,
    AnchorSize,
    Azimuths,
    Device,
    Objects,
    Seed,
    Workers,
    require_positive,
    those_given,
)
from mrogwm_core.errors import require

if TYPE_CHECKING:
    from mrogwm_core.dynamics.dataset import Shard


def collect(
    dataset: str = "training",
    out: Path | None = None,
    scenes: int | None = None,
    layouts: int | None = None,
    seed: int | None = None,
    pool: Literal["training", "validation", "video", "test"] | None = None,
    objects: Objects = None,
    anchor_m: AnchorSize = 0.01,
    azimuths_deg: Azimuths = 360.0,
    workers: Workers = CORES,
    ray_address: str | None = None,
) -> None:
    """Record random pushes in simulation, and splat each scene.

    Example: mrogwm collect --dataset YCB-100-100

    Args:
        dataset: training, validation, or one of the paper's: YCB-100-100, YCB-50-200, YCB-200-50,
            YCBV-100-100 and YCBV-20-20. It sets the next five options, unless you do.
        out: The dataset's folder, by default data/DATASET. Running the command again resumes it.
        scenes: Sets of 1 to 5 objects.
        layouts: Ten-second trajectories per scene.
        seed: Seeds every random choice. 0 is kept for reported figures.
        pool: The YCB objects to use. video is the paper's small pool.
        ray_address: Of a Ray cluster to work on, in place of local processes.
    """
    from mrogwm_sim.capture import ScanSetup
    from mrogwm_sim.collection import Collection
    from mrogwm_sim.objects import mesh_files
    from mrogwm_sim.recipes import recipe

    given = those_given(scenes=scenes, layouts=layouts, seed=seed, pool=pool)
    chosen = replace(recipe(dataset), **given)
    require(chosen.seed > 0, "--seed must be positive: 0 is kept for reported figures.")
    require(pool != "test" or objects, "Test objects never enter a dataset. Choose another --pool.")
    require_positive(scenes=chosen.scenes, layouts=chosen.layouts, workers=workers)
    require(chosen.scenes <= 100_000, "A dataset holds at most 100000 scenes.")
    meshes = tuple(file.absolute() for file in mesh_files(chosen.pool, objects))
    setup, out = ScanSetup(anchor_m, azimuths_deg), out or Path("data", dataset)
    collection = Collection(meshes, chosen.layouts, chosen.seed, chosen.varied, setup)
    frames = collection.write(out, chosen.scenes, workers, ray_address)
    print(f"{out} holds {frames} frames of {chosen.scenes} scenes.")


def train(
    data: tuple[Path, ...] = (Path("data/training"),),
    out: Path | None = None,
    validation: tuple[Path, ...] = (),
    model: Literal["contact", "transformer"] = "contact",
    preset: Literal["small", "paper"] = "small",
    init: str | None = None,
    scene: Path | None = None,
    steps: int | None = None,
    batch: int | None = None,
    chunk: int | None = None,
    rate: float | None = None,
    points: Literal["anchors", "gaussians"] | None = None,
    across_time: Literal["earlier", "previous", "none"] | None = None,
    horizon: int | None = None,
    multiscale: bool = True,
    seed: Seed = 1,
    device: Device = "auto",
) -> None:
    """Train a world model, or fine-tune one on your own recordings.

    Example: mrogwm train --init contact --data my_bag --out mine.safetensors

    Args:
        data: Folders from `mrogwm collect`, or rosbags of poses and commands.
        out: The weights, by default out/MODEL.safetensors. Running the command again resumes.
        validation: Other such folders, to score on as training goes.
        model: The network to start afresh.
        preset: Its size and schedule. Only the transformer has `paper`, which needs a GPU.
        init: Weights to start from instead, by name or path.
        scene: For rosbags that hold none.
        steps: In place of the preset's, like the next three.
        batch: States a step.
        chunk: States that are worked on at once. Lower it if memory runs out.
        rate: The peak learning rate.
        points: What the transformer reads.
        across_time: The copies that its spatio-temporal attention looks into.
        horizon: The steps that it predicts at once.
        multiscale: Without, it pools each object in one go.
    """
    from mrogwm_core.dynamics import presets
    from mrogwm_core.dynamics.training import Run
    from mrogwm_core.dynamics.transformer.size import TransformerSize
    from mrogwm_core.dynamics.weights import load_network, model_name

    initial = None if init is None else load_network(init)
    settings = presets.preset(model_name(initial.size) if initial else model, preset)
    size = settings.size
    shape = those_given(points=points, across_time=across_time, horizon=horizon)
    if isinstance(size, TransformerSize) and not initial:
        size = replace(size if multiscale else size.without_multiscale(), **shape)
    else:
        require(
            multiscale and not shape,
            "--points, --across-time, --horizon and --no-multiscale shape a new transformer only.",
        )
    if initial:
        settings, size = settings.for_fine_tuning(), initial.size
    schedule = those_given(steps=steps, batch=batch, chunk=chunk, rate=rate)
    settings = replace(settings, size=size, seed=seed, **schedule)
    run = Run(out or Path("out", f"{model_name(size)}.safetensors"), settings, device, initial)
    if card := run.train(_shards(data, scene), _shards(validation, scene)):
        print(json.dumps(card, indent=1))
        print(f"Use the weights with --model {run.out}")


def _shards(folders: tuple[Path, ...], scene: Path | None) -> "list[Shard]":
    from mrogwm_core.dynamics.dataset import load_dataset
    from mrogwm_core.scene.model import Scene
    from mrogwm_ros.recordings import read_recording

    shards, given = [], Scene.load(scene) if scene else None
    for folder in folders:
        is_bag = (folder / "metadata.yaml").is_file() or folder.suffix in (".mcap", ".db3")
        require(
            is_bag or not [*folder.glob("*.mcap"), *folder.glob("*.db3")],
            f"{folder} has no metadata.yaml. Mend it with `ros2 bag reindex`.",
        )
        shards += read_recording(folder, given) if is_bag else load_dataset(folder)
    return shards


def train_decoders(
    out: Path = Path("out/splat_decoders.safetensors"),
    rounds: int = 12,
    seed: Seed = 1,
    objects: Objects = None,
) -> None:
    """Train the splat decoders that all scenes share.

    Example: mrogwm train decoders --objects my_meshes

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


def train_proposals(
    out: Path = Path("out/proposals.safetensors"),
    work: Path = Path("data/proposals"),
    scenes: int = 80,
    reinforcement_steps: int | None = None,
    noise: Literal["multiplicative", "additive"] = "multiplicative",
    intra_anchor: bool = True,
    truncation: bool = True,
    rank_loss: bool = True,
    fine_scorer: bool = True,
    seed: Seed = 1,
    objects: Objects = None,
    workers: Workers = CORES,
) -> None:
    """Train the diffusion proposals: imitation, reinforcement, and the selector.

    Example: mrogwm train proposals --noise additive --out out/additive.safetensors

    Args:
        out: The weights.
        work: Keeps the expert's plans and each stage, so that a second run resumes or shares them.
        scenes: Each gives 32 lessons. A fifth as many, of validation objects, are for measuring.
        reinforcement_steps: In place of 450.
        noise: Of exploration. This and the next four are the paper's ablations.
        intra_anchor: Without, all anchors' paths are ranked against each other.
        truncation: Without, advantages can be negative, and a collision is only a reward of 0.
        rank_loss: Without, the selector has only cross-entropies.
        fine_scorer: Without, the selector has one stage.
    """
    from mrogwm_core.devices import use_one_thread
    from mrogwm_core.diffusion.problem import Problem
    from mrogwm_core.diffusion.stages import Reinforcement
    from mrogwm_core.diffusion.training import Course
    from mrogwm_core.planning.learned.context import SIZE
    from mrogwm_core.planning.learned.lessons import pushing_problem
    from mrogwm_sim.benchmark import Benchmark
    from mrogwm_sim.expert_pushes import ExpertPushes
    from mrogwm_sim.objects import mesh_files

    def problem(pool: str, folder: Path | None, count: int, per_scene: int) -> Problem:
        benchmark = Benchmark(tuple(mesh_files(pool, folder)), seed)
        return pushing_problem(
            ExpertPushes(benchmark, per_scene, work / pool).lessons(count, workers)
        )

    require_positive(scenes=scenes, seed=seed, workers=workers)
    require(
        reinforcement_steps is None or reinforcement_steps >= 20,
        "--reinforcement-steps must be 20 or more.",
    )
    require(not out.exists(), f"{out} exists. Move it away, or choose another name.")
    use_one_thread()
    course = Course(
        SIZE if fine_scorer else replace(SIZE, fine_layers=0),
        reinforcement=replace(Course.reinforcement, **those_given(steps=reinforcement_steps)),
        how=Reinforcement(noise, intra_anchor, truncation),
        rank_weight=Course.rank_weight * rank_loss,
        seed=seed,
    )
    taught = problem("training", objects, scenes, 32)
    proposer = course.run(taught, problem("validation", None, -(-scenes // 5), 16), work)
    proposer.save(out)
    print(json.dumps(proposer.card, indent=1))
    print(f"Use the weights with planner.proposal_weights: {out}")
