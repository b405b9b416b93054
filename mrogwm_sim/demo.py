"""One narrated episode."""

import shlex
from pathlib import Path

from mrogwm_core.control.controller import Status
from mrogwm_core.control.goals import Task
from mrogwm_core.devices import use_one_thread
from mrogwm_core.planning.planner import Plan
from mrogwm_core.scene.model import Scene
from mrogwm_sim.benchmark import Benchmark
from mrogwm_sim.capture import numbered, scan
from mrogwm_sim.closed_loop import Loop
from mrogwm_sim.episodes import Episode
from mrogwm_sim.objects import mesh_files
from mrogwm_sim.table import CONTROL_HZ
from mrogwm_sim.video import Recorder
from mrogwm_sim.viewer.recording import EPISODE, Recording, Snapshot, link_meshes
from mrogwm_sim.world import World


def scanned_demo(task: Task, seed: int, objects: Path | None, loop: Loop) -> tuple[Episode, Scene]:
    use_one_thread()
    loop.check()
    print("Laying out the objects. A first run also builds hulls and compiles, for about a minute.")
    episode = Benchmark(tuple(mesh_files("test", objects)), seed).demo(task)
    shapes = episode.layout.shapes
    named = zip(numbered(len(shapes)), shapes, strict=True)
    print(f"Scanning {', '.join(f'{name} ({shape.name})' for name, shape in named)}.")
    return episode, scan(shapes, episode.layout.T_base_objects)


def run_demo(
    task: Task, seed: int, objects: Path | None, loop: Loop, video: Path | None, record: Path | None
) -> bool:
    """True if the objects came to rest at their goals."""
    recorder = Recorder(video) if video else None
    if record and record.exists():
        EPISODE.read(record)  # only an episode may be replaced
    episode, scene = scanned_demo(task, seed, objects, loop)
    recording = Recording(scene, [])

    def watch(tick: int, world: World, status: Status, plan: Plan) -> None:
        if recorder:
            recorder.add(world, status.goal, plan.path.p_base_tips)
        if record and tick % 2 == 0:
            recording.links = recording.links or link_meshes(world)
            snapshot = Snapshot.of(world, status, plan, scene.table_z_m)
            recording.frames.append((tick / CONTROL_HZ, str(status), snapshot))
        if tick % CONTROL_HZ == 0:
            print(f"{tick // CONTROL_HZ:3} s  {status}")

    outcome = loop.run(episode, scene, watch)
    print(
        f"Succeeded: the goal was reached after {outcome.time_s:.1f} s."
        if outcome.settled
        else f"Failed: {outcome.reason}."
    )
    if recorder and recorder.write():
        print(f"The video is at {recorder.file}.")
    if record and recording.frames:
        recording.save(record)
        print(f"See it with: mrogwm view {shlex.quote(str(record))}")
    return outcome.settled
